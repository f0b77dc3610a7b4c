// Package ec2 fences by stopping an EC2 instance, or by emptying a security group.
//
// It makes its few calls to the Query API itself, since the SDK's client for EC2
// takes more time and memory to compile than all the rest of the program.
package ec2

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go"
	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

const (
	version  = "2016-11-15"
	maxReply = 8 << 20
	// A wait looks again after firstPoll, and then ever less often. Each pause may be a third shorter or longer.
	firstPoll, lastPoll = 37500 * time.Microsecond, 1500 * time.Millisecond
)

// Config gives the region, the credentials and any endpoint. It is asked at each call.
type Config func(context.Context) (aws.Config, error)

func endpoint(cfg aws.Config) string {
	switch {
	case cfg.BaseEndpoint != nil:
		return *cfg.BaseEndpoint
	case strings.HasPrefix(cfg.Region, "cn-"):
		return "https://ec2." + cfg.Region + ".amazonaws.com.cn"
	}
	return "https://ec2." + cfg.Region + ".amazonaws.com"
}

// call makes one attempt. The reply must be that of the action: another server's
// page would otherwise decode as an empty list.
func (c Config) call(ctx context.Context, action string, form url.Values, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, awsconf.CallTimeout)
	defer cancel()
	form.Set("Action", action)
	form.Set("Version", version)
	status, body, err := c.post(ctx, form.Encode())
	if err != nil {
		return fmt.Errorf("EC2 %s: %w", action, err)
	}
	var envelope struct {
		XMLName xml.Name
		Code    string `xml:"Errors>Error>Code"`
		Message string `xml:"Errors>Error>Message"`
	}
	switch err := xml.Unmarshal(body, &envelope); {
	case envelope.Code != "":
		return fmt.Errorf("EC2 %s: %w", action, &smithy.GenericAPIError{Code: envelope.Code, Message: fmt.Sprintf("%.200s", envelope.Message)})
	case err != nil || status != http.StatusOK || envelope.XMLName.Local != action+"Response":
		return fmt.Errorf("EC2 %s: the answer, with status %d, is not one of EC2's", action, status)
	case reply == nil:
		return nil
	}
	return xml.Unmarshal(body, reply)
}

func (c Config) post(ctx context.Context, form string) (status int, body []byte, err error) {
	cfg, err := c(ctx)
	if err != nil {
		return 0, nil, err
	} else if cfg.Credentials == nil {
		return 0, nil, errors.New("there are no credentials")
	}
	credentials, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return 0, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(endpoint(cfg), "/")+"/", strings.NewReader(form))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	sum := sha256.Sum256([]byte(form))
	if err := v4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(sum[:]), "ec2", cfg.Region, time.Now()); err != nil {
		return 0, nil, err
	}
	response, err := cmp.Or[aws.HTTPClient](cfg.HTTPClient, http.DefaultClient).Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
	return response.StatusCode, body, err
}

// dryRun says why an action would be refused.
func (c Config) dryRun(ctx context.Context, action string, form url.Values) error {
	form.Set("DryRun", "true")
	if err := c.call(ctx, action, form, nil); awsconf.Code(err) != "DryRunOperation" {
		return cmp.Or(err, fmt.Errorf("EC2 %s: the endpoint ignores DryRun", action))
	}
	return nil
}

// await looks until nothing is pending. Throttling only lengthens the wait.
func await(ctx context.Context, look func() (pending string, err error)) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPoll, Multiplier: 2, MaxInterval: lastPoll, RandomizationFactor: 1.0 / 3}
	for {
		pending, err := look()
		if awsconf.Throttled(err) {
			pending = err.Error()
		} else if err != nil || pending == "" {
			return err
		}
		if !watch.Sleep(ctx, pauses.NextBackOff(), nil) {
			return fmt.Errorf("%s: %w", pending, ctx.Err())
		}
	}
}
