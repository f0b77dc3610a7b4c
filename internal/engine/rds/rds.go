// Package rds drives the databases that AWS runs: RDS instances with read replicas,
// and Aurora global databases.
//
// Nothing here waits or retries. A function that takes AWS minutes looks at where
// things stand, makes the one call that is due, and says what is still pending. So
// its caller can repeat it after a lost reply, or on another server.
package rds

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// Database is one service's managed database, as a server reaches it.
type Database struct {
	Spec    model.Managed
	Regions map[model.RegionName]model.Region
	// Dir is the server's directory.
	Dir string
}

func (d Database) aurora() bool { return d.Spec.Driver == model.DriverAurora }

func (d Database) in(ctx context.Context, region model.RegionName) (client, error) {
	return connect(ctx, d.Regions[region].AWS, d.Dir)
}

// is reports whether an ARN is that of a region's member.
func (d Database) is(name *string, region model.RegionName) bool {
	parts := strings.Split(aws.ToString(name), ":")
	return len(parts) == 7 && parts[3] == d.Regions[region].AWS.Region && strings.EqualFold(parts[6], d.Spec.Members[region].ID)
}

// client is the API of one region.
type client struct{ *sdk.Client }

func connect(ctx context.Context, access model.AWS, dir string) (client, error) {
	cfg, err := awsconf.LoadNoRetries(ctx, access, dir)
	if err != nil {
		return client{}, err
	}
	return client{sdk.NewFromConfig(cfg)}, nil
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func notFound(err error) bool {
	return has[*types.DBInstanceNotFoundFault](err) || has[*types.DBClusterNotFoundFault](err)
}

// busy reports whether AWS has refused a call only because of what it is doing now.
func busy(err error) bool {
	return has[*types.InvalidDBInstanceStateFault](err) || has[*types.InvalidDBClusterStateFault](err) ||
		has[*types.InvalidGlobalClusterStateFault](err)
}

type pager[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*sdk.Options)) (Page, error)
}

// find reads pages until one has the item of a name.
func find[Page, Item any](
	ctx context.Context, pages pager[Page], id string, items func(Page) []Item, name func(Item) *string,
) (Item, error) {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return *new(Item), err
		}
		for _, item := range items(page) {
			if strings.EqualFold(aws.ToString(name(item)), id) {
				return item, nil
			}
		}
	}
	return *new(Item), fmt.Errorf("RDS neither lists %s nor says that there is none", id)
}

func (c client) instance(ctx context.Context, id string) (types.DBInstance, error) {
	return find(ctx, sdk.NewDescribeDBInstancesPaginator(c, &sdk.DescribeDBInstancesInput{DBInstanceIdentifier: &id}), id,
		func(page *sdk.DescribeDBInstancesOutput) []types.DBInstance { return page.DBInstances },
		func(i types.DBInstance) *string { return i.DBInstanceIdentifier })
}

func (c client) cluster(ctx context.Context, id string) (types.DBCluster, error) {
	return find(ctx, sdk.NewDescribeDBClustersPaginator(c, &sdk.DescribeDBClustersInput{DBClusterIdentifier: &id}), id,
		func(page *sdk.DescribeDBClustersOutput) []types.DBCluster { return page.DBClusters },
		func(c types.DBCluster) *string { return c.DBClusterIdentifier })
}

func (c client) global(ctx context.Context, id string) (types.GlobalCluster, error) {
	return find(ctx, sdk.NewDescribeGlobalClustersPaginator(c, &sdk.DescribeGlobalClustersInput{GlobalClusterIdentifier: &id}), id,
		func(page *sdk.DescribeGlobalClustersOutput) []types.GlobalCluster { return page.GlobalClusters },
		func(g types.GlobalCluster) *string { return g.GlobalClusterIdentifier })
}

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
