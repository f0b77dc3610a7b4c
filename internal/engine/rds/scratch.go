package rds

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"
	"github.com/aws/smithy-go"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// hopeless is a failure that no later attempt would mend.
type hopeless struct{ error }

// Hopeless reports whether an error will not pass: AWS has refused the request itself, or the copy has failed.
func Hopeless(err error) bool {
	var status interface{ HTTPStatusCode() int }
	refused := has[smithy.APIError](err) && errors.As(err, &status) && status.HTTPStatusCode()/100 == 4
	return has[hopeless](err) || (refused && !awsconf.Throttled(err))
}

func tags(scratch state.Scratch) []types.Tag {
	return []types.Tag{{Key: new(state.ScratchTag), Value: &scratch.Token},
		{Key: new("failoverd-service"), Value: new(string(scratch.Service))}}
}

// own describes a copy's instance or cluster, and refuses one that the test did not make.
// Nothing is used or deleted but through it.
func (c client) own(ctx context.Context, scratch state.Scratch, cluster bool) (Description, error) {
	found, err := c.describe(ctx, scratch.Name(), cluster)
	if err == nil && (scratch.Token == "" || !slices.ContainsFunc(found.tags, func(tag types.Tag) bool {
		return aws.ToString(tag.Key) == state.ScratchTag && aws.ToString(tag.Value) == scratch.Token
	})) {
		err = hopeless{fmt.Errorf("%s lacks the tag %s=%s, so it is left alone", scratch.Name(), state.ScratchTag, scratch.Token)}
	}
	return found, err
}

// Restore takes the making of a copy one step on, and returns its address once nothing is pending.
func (d Database) Restore(ctx context.Context, scratch state.Scratch) (_ model.Address, pending string, err error) {
	c, err := connect(ctx, scratch.AWS, d.Dir)
	if err != nil {
		return "", "", err
	}
	// Aurora restores a cluster, which then needs an instance.
	parts := []bool{false}
	if d.aurora() {
		parts = []bool{true, false}
	}
	var found Description
	for _, cluster := range parts {
		switch found, err = c.own(ctx, scratch, cluster); {
		case notFound(err):
			err = d.create(ctx, c, scratch, cluster)
			if busy(err) || has[*types.DBInstanceAlreadyExistsFault](err) || has[*types.DBClusterAlreadyExistsFault](err) {
				return "", err.Error(), nil
			}
			return "", "requested", err
		case err != nil:
			return "", "", err
		case broken(found.Status):
			return "", "", hopeless{fmt.Errorf("%s is %s", scratch.Name(), found.Status)}
		case !serves(found.Status) || found.address == "":
			return "", found.Status, nil
		}
	}
	return found.address, "", nil
}

// create gives a copy its source's network. Left alone, AWS would use the default one.
func (d Database) create(ctx context.Context, c client, scratch state.Scratch, cluster bool) error {
	source, err := c.describe(ctx, scratch.Source.ID, d.aurora())
	if err != nil {
		return err
	}
	name, groups := new(scratch.Name()), source.SecurityGroups
	if group := d.Spec.Tests.SecurityGroups[scratch.Source.Region]; group != "" {
		groups = []string{group}
	}
	var class *string
	if d.Spec.Tests.InstanceClass != "" {
		class = &d.Spec.Tests.InstanceClass
	}
	switch {
	case cluster:
		_, err = c.RestoreDBClusterToPointInTime(ctx, &sdk.RestoreDBClusterToPointInTimeInput{
			SourceDBClusterIdentifier: &scratch.Source.ID, DBClusterIdentifier: name, RestoreToTime: &scratch.Target,
			DBSubnetGroupName: source.subnets, VpcSecurityGroupIds: groups, DeletionProtection: new(false), Tags: tags(scratch),
		})
	case d.aurora():
		_, err = c.CreateDBInstance(ctx, &sdk.CreateDBInstanceInput{
			DBClusterIdentifier: name, DBInstanceIdentifier: name, Engine: source.engine, DBInstanceClass: class,
			PubliclyAccessible: new(false), Tags: tags(scratch),
		})
	default:
		_, err = c.RestoreDBInstanceToPointInTime(ctx, &sdk.RestoreDBInstanceToPointInTimeInput{
			SourceDBInstanceIdentifier: &scratch.Source.ID, TargetDBInstanceIdentifier: name, RestoreTime: &scratch.Target,
			DBInstanceClass:   class,
			DBSubnetGroupName: source.subnets, VpcSecurityGroupIds: groups,
			MultiAZ: new(false), PubliclyAccessible: new(false), DeletionProtection: new(false), Tags: tags(scratch),
		})
	}
	return err
}

// Delete takes the removal of a copy one step on. Nothing is pending once AWS says that there is none.
func Delete(ctx context.Context, scratch state.Scratch, dir string) (pending string, err error) {
	c, err := connect(ctx, scratch.AWS, dir)
	if err != nil {
		return "", err
	}
	name, aurora := new(scratch.Name()), scratch.Driver == model.DriverAurora
	for _, cluster := range []bool{false, true} {
		if cluster && !aurora {
			break
		}
		switch found, failure := c.own(ctx, scratch, cluster); {
		case notFound(failure):
			continue
		case failure != nil:
			return "", failure
		case found.Status == "deleting":
		case cluster:
			_, err = c.DeleteDBCluster(ctx, &sdk.DeleteDBClusterInput{
				DBClusterIdentifier: name, SkipFinalSnapshot: new(true), DeleteAutomatedBackups: new(true),
			})
		case aurora:
			_, err = c.DeleteDBInstance(ctx, &sdk.DeleteDBInstanceInput{DBInstanceIdentifier: name})
		default:
			_, err = c.DeleteDBInstance(ctx, &sdk.DeleteDBInstanceInput{
				DBInstanceIdentifier: name, SkipFinalSnapshot: new(true), DeleteAutomatedBackups: new(true),
			})
		}
		if busy(err) {
			return err.Error(), nil
		}
		return "deleting", err
	}
	return "", nil
}
