// Package awsconf sets the AWS SDK up as the topology says: the standard chain
// of credentials, a role to assume, and an endpoint of one's own.
package awsconf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdk "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/cache"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

const (
	// CallTimeout bounds each call of a configuration from [LoadNoRetries].
	CallTimeout = 15 * time.Second
	// reloadAfter is how soon changed credentials are in use.
	reloadAfter = time.Minute
)

// Load reads the credentials' sources. It leaves the endpoint to the caller, but for that of STS.
func Load(ctx context.Context, access model.AWS) (aws.Config, error) {
	load := []func(*sdk.LoadOptions) error{sdk.WithRegion(access.Region), sdk.WithLogger(logging.Nop{})}
	if access.CredentialsFile != "" {
		// The SDK would pass over a missing file and use somebody else's credentials.
		if _, err := os.Stat(access.CredentialsFile); err != nil {
			return aws.Config{}, err
		}
		load = append(load, sdk.WithSharedCredentialsFiles([]string{access.CredentialsFile}))
		access.Profile = cmp.Or(access.Profile, "default")
	}
	cfg, err := sdk.LoadDefaultConfig(ctx, append(load, sdk.WithSharedConfigProfile(access.Profile))...)
	if err != nil {
		return cfg, err
	}
	if cfg.Region = cmp.Or(cfg.Region, "us-east-1"); access.RoleARN == "" {
		return cfg, nil
	}
	client := sts.NewFromConfig(cfg, func(options *sts.Options) {
		// Other services answer for STS at the same address; AWS does not.
		if access.Endpoint != "" && !strings.Contains(access.Endpoint, ".amazonaws.com") {
			options.BaseEndpoint = &access.Endpoint
		}
	})
	assumed := stscreds.NewAssumeRoleProvider(client, access.RoleARN, func(role *stscreds.AssumeRoleOptions) {
		if role.RoleSessionName = "failoverd"; access.ExternalID != "" {
			role.ExternalID = &access.ExternalID
		}
	})
	cfg.Credentials = aws.NewCredentialsCache(assumed, func(options *aws.CredentialsCacheOptions) { options.ExpiryWindow = time.Minute })
	return cfg, nil
}

// recent spares each call the search for credentials.
var recent cache.Map[model.AWS, aws.Config]

// LoadNoRetries returns a configuration whose calls have a deadline and are made once,
// since retrying is up to the step or the loop that makes them.
func LoadNoRetries(ctx context.Context, access model.AWS, nodeDir string) (aws.Config, error) {
	access.CredentialsFile = disk.Resolve(nodeDir, access.CredentialsFile)
	if cfg, known := recent.Get(access); known {
		return cfg, nil
	}
	cfg, err := Load(ctx, access)
	if err != nil {
		return cfg, fmt.Errorf("load the credentials for AWS: %w", err)
	}
	if access.Endpoint != "" {
		cfg.BaseEndpoint = &access.Endpoint
	}
	client, custom := cfg.HTTPClient.(*awshttp.BuildableClient)
	if !custom {
		client = awshttp.NewBuildableClient()
	}
	cfg.Retryer, cfg.HTTPClient = func() aws.Retryer { return aws.NopRetryer{} }, client.WithTimeout(CallTimeout)
	recent.Put(access, cfg, time.Now().Add(reloadAfter))
	return cfg, nil
}

// Code returns the code of an error that AWS has answered with, or nothing.
func Code(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// Throttled reports whether AWS has asked for fewer calls.
func Throttled(err error) bool {
	_, throttled := retry.DefaultThrottleErrorCodes[Code(err)]
	return throttled
}
