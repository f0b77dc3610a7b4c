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
	"strings"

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
