package rds

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Description is what instances and clusters have in common.
type Description struct {
	Status         string
	SecurityGroups []string
	// Restorable is the newest moment that can be restored, zero if there are no backups.
	Restorable time.Time

	address         model.Address
	engine, subnets *string
	tags            []types.Tag
}

// Describe asks a region about its member.
func (d Database) Describe(ctx context.Context, region model.RegionName) (Description, error) {
	c, err := d.in(ctx, region)
	if err != nil {
		return Description{}, err
	}
	return c.describe(ctx, d.Spec.Members[region].ID, d.aurora())
}

func (c client) describe(ctx context.Context, id string, cluster bool) (Description, error) {
	if cluster {
		found, err := c.cluster(ctx, id)
		return Description{
			Status: aws.ToString(found.Status), SecurityGroups: groupIDs(found.VpcSecurityGroups),
			Restorable: aws.ToTime(found.LatestRestorableTime),
			address:    address(found.Endpoint, found.Port), engine: found.Engine, subnets: found.DBSubnetGroup, tags: found.TagList,
		}, err
	}
	found, err := c.instance(ctx, id)
	described := Description{
		Status: aws.ToString(found.DBInstanceStatus), SecurityGroups: groupIDs(found.VpcSecurityGroups),
		Restorable: aws.ToTime(found.LatestRestorableTime),
		engine:     found.Engine, tags: found.TagList,
	}
	if found.Endpoint != nil {
		described.address = address(found.Endpoint.Address, found.Endpoint.Port)
	}
	if found.DBSubnetGroup != nil {
		described.subnets = found.DBSubnetGroup.DBSubnetGroupName
	}
	return described, err
}

func address(host *string, port *int32) model.Address {
	if aws.ToString(host) == "" {
		return ""
	}
	return model.Address(net.JoinHostPort(*host, strconv.Itoa(int(aws.ToInt32(port)))))
}

func groupIDs(groups []types.VpcSecurityGroupMembership) (ids []string) {
	for _, group := range groups {
		ids = append(ids, aws.ToString(group.VpcSecurityGroupId))
	}
	return ids
}

// serves reports whether a status is one in which a database takes connections, with no restart to come.
func serves(status string) bool {
	return slices.Contains([]string{"available", "backing-up", "storage-optimization", "storage-initialization"}, status) ||
		strings.HasPrefix(status, "configuring-")
}

// broken reports whether a status is one that waiting does not end.
func broken(status string) bool {
	return slices.Contains([]string{"failed", "restore-error", "stopped", "stopping", "deleting", "storage-full", "insufficient-capacity"},
		status) ||
		strings.HasPrefix(status, "incompatible-") || strings.HasPrefix(status, "inaccessible-")
}
