package rds

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Move is a promotion.
type Move struct {
	From, To model.RegionName
	// Switchover asks Aurora to lose nothing, which needs a primary that runs.
	Switchover bool
	// Begun is set if To may have been promoted already.
	Begun bool
}

// Check says why AWS would not make a move. It changes nothing, and calls only the target's region.
func (d Database) Check(ctx context.Context, move Move) error {
	c, err := d.in(ctx, move.To)
	if err != nil {
		return err
	}
	from, to := d.Spec.Members[move.From].ID, d.Spec.Members[move.To].ID
	if !d.aurora() {
		replica, err := c.instance(ctx, to)
		switch source, status := replica.ReadReplicaSourceDBInstanceIdentifier, aws.ToString(replica.DBInstanceStatus); {
		case err != nil:
			return err
		case broken(status):
			return fmt.Errorf("%s is %s", to, status)
		case !d.is(source, move.From) && (aws.ToString(source) != "" || !move.Begun):
			return fmt.Errorf("%s is no read replica of %s in %s: its source is %q", to, from, move.From, aws.ToString(source))
		}
		return nil
	}
	global, target, err := d.member(ctx, c, move.To)
	switch {
	case err != nil, move.Begun:
		return err
	case d.writer(global) != move.From:
		return fmt.Errorf("%s is not the primary of the global cluster %s", from, d.Spec.GlobalCluster)
	case moving(global):
		return fmt.Errorf("the global cluster %s is %s already", d.Spec.GlobalCluster, global.FailoverState.Status)
	case move.Switchover && target.SynchronizationStatus == types.GlobalClusterMemberSynchronizationStatusPendingResync:
		return fmt.Errorf("%s is not in step with %s: it is %s", to, from, target.SynchronizationStatus)
	}
	return nil
}

// Promote takes a move one step on. Nothing is pending once AWS says that it is
// done and the new primary has committed.
func (d Database) Promote(ctx context.Context, move Move) (pending string, err error) {
	c, err := d.in(ctx, move.To)
	if err != nil {
		return "", err
	}
	advance := d.promoteReplica
	if d.aurora() {
		advance = d.promoteCluster
	}
	if pending, err = advance(ctx, c, move); busy(err) {
		return err.Error(), nil
	} else if err != nil || pending != "" {
		return pending, err
	}
	if _, err := d.Probe(ctx, move.To, true); err != nil {
		return fmt.Sprintf("AWS has promoted %s, but it does not commit: %v", d.Spec.Members[move.To].ID, err), nil
	}
	return "", nil
}

func (d Database) promoteReplica(ctx context.Context, c client, move Move) (string, error) {
	id := d.Spec.Members[move.To].ID
	replica, err := c.instance(ctx, id)
	switch status, follows := aws.ToString(replica.DBInstanceStatus), aws.ToString(replica.ReadReplicaSourceDBInstanceIdentifier) != ""; {
	case err != nil, !follows && serves(status):
		return "", err
	case broken(status):
		return "", fmt.Errorf("%s is %s", id, status)
	case status != "available":
		return fmt.Sprintf("%s is %s", id, status), nil
	}
	// It stays "available" for a moment after the call. A second call is then refused, which does no harm.
	_, err = c.PromoteReadReplica(ctx, &sdk.PromoteReadReplicaInput{
		DBInstanceIdentifier: &id, BackupRetentionPeriod: new(int32(d.Spec.Retention.Std() / (24 * time.Hour))),
	})
	return id + " is still a replica", err
}

func (d Database) promoteCluster(ctx context.Context, c client, move Move) (string, error) {
	name := &d.Spec.GlobalCluster
	global, target, err := d.member(ctx, c, move.To)
	switch {
	case err != nil, aws.ToBool(target.IsWriter) && !moving(global):
		return "", err
	case aws.ToBool(target.IsWriter) && !move.Switchover && d.is(global.FailoverState.ToDbClusterArn, move.To):
		return "", nil // What is left to do concerns the other regions.
	case moving(global):
		return fmt.Sprintf("%s is %s", *name, global.FailoverState.Status), nil
	case !move.Switchover:
		// Without AllowDataLoss this would be a switchover, which waits for the lost region.
		_, err = c.FailoverGlobalCluster(ctx, &sdk.FailoverGlobalClusterInput{
			GlobalClusterIdentifier: name, TargetDbClusterIdentifier: target.DBClusterArn, AllowDataLoss: new(true),
		})
	case d.writer(global) == "":
		return "", fmt.Errorf("the primary of %s is none of the service's clusters", *name)
	default:
		if c, err = d.in(ctx, d.writer(global)); err == nil {
			_, err = c.SwitchoverGlobalCluster(ctx, &sdk.SwitchoverGlobalClusterInput{
				GlobalClusterIdentifier: name, TargetDbClusterIdentifier: target.DBClusterArn,
			})
		}
	}
	return d.Spec.Members[move.To].ID + " is still a secondary", err
}

// member returns the global cluster and a region's part of it.
func (d Database) member(
	ctx context.Context, c client, region model.RegionName,
) (global types.GlobalCluster, _ types.GlobalClusterMember, err error) {
	global, err = c.global(ctx, d.Spec.GlobalCluster)
	at := slices.IndexFunc(global.GlobalClusterMembers, func(m types.GlobalClusterMember) bool { return d.is(m.DBClusterArn, region) })
	if err == nil && at < 0 {
		err = fmt.Errorf("%s in %s is no member of the global cluster %s", d.Spec.Members[region].ID, region, d.Spec.GlobalCluster)
	}
	if err != nil {
		return global, types.GlobalClusterMember{}, err
	}
	return global, global.GlobalClusterMembers[at], nil
}

// writer returns the region of a global cluster's primary, if that is one of the service's.
func (d Database) writer(global types.GlobalCluster) model.RegionName {
	for _, member := range global.GlobalClusterMembers {
		for region := range d.Spec.Members {
			if aws.ToBool(member.IsWriter) && d.is(member.DBClusterArn, region) {
				return region
			}
		}
	}
	return ""
}

func moving(global types.GlobalCluster) bool {
	return global.FailoverState != nil && global.FailoverState.Status != ""
}
