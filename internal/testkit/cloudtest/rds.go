package cloudtest

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Database is an RDS instance or an Aurora cluster.
type Database struct {
	Region, ID, Address string
	Cluster             bool
	// Status is "available" if it is empty.
	Status string
	// Source is what a read replica follows, and Parent the cluster of an Aurora instance.
	Source, Parent *Database
	// Global is set for a member of the global cluster, and Writer for its primary.
	Global, Writer bool
	Subnets        string
	Groups         []string
	Tags           map[string]string
	Restorable     time.Time
	// Retention is what a promotion asked for, in days.
	Retention string
	// OnPromote and OnDemote change the PostgreSQL server behind it.
	OnPromote, OnDemote func()

	promoting bool
}

func (d *Database) arn() string {
	if d == nil {
		return ""
	}
	return fmt.Sprintf("arn:aws:rds:%s:123456789012:%s:%s", d.Region, map[bool]string{true: "cluster", false: "db"}[d.Cluster], d.ID)
}

func (d *Database) status() string { return cmp.Or(d.Status, "available") }

func (d *Database) describe() string {
	common := tag("Engine", "postgres")
	var groups, tags string
	for _, group := range d.Groups {
		groups += tag("VpcSecurityGroupMembership", tag("VpcSecurityGroupId", group))
	}
	for key, value := range d.Tags {
		tags += tag("Tag", tag("Key", key), tag("Value", value))
	}
	if common += tag("VpcSecurityGroups", groups) + tag("TagList", tags); !d.Restorable.IsZero() {
		common += tag("LatestRestorableTime", d.Restorable.UTC().Format(time.RFC3339))
	}
	host, port, _ := net.SplitHostPort(d.Address)
	if d.Cluster {
		return tag("DBCluster", common, tag("DBClusterIdentifier", d.ID), tag("Status", d.status()), tag("Endpoint", host), tag("Port", port), tag("DBSubnetGroup", d.Subnets))
	}
	return tag("DBInstance", common, tag("DBInstanceIdentifier", d.ID), tag("DBInstanceStatus", d.status()), tag("Endpoint", tag("Address", host), tag("Port", port)),
		tag("DBSubnetGroup", tag("DBSubnetGroupName", d.Subnets)), tag("ReadReplicaSourceDBInstanceIdentifier", d.Source.arn()))
}

func (c *Cloud) find(region, id string, cluster bool) (*Database, *refusal) {
	if at := slices.IndexFunc(c.Databases, func(d *Database) bool { return d.Region == region && d.ID == id && d.Cluster == cluster }); at >= 0 {
		return c.Databases[at], nil
	}
	return nil, refuse(map[bool]string{true: "DBClusterNotFoundFault", false: "DBInstanceNotFound"}[cluster])
}

func wrongState(cluster bool) *refusal {
	return refuse(map[bool]string{true: "InvalidDBClusterStateFault", false: "InvalidDBInstanceState"}[cluster])
}

func (c *Cloud) rds(region, action string, form url.Values) (string, *refusal) {
	if strings.Contains(action, "Global") {
		return c.aurora(region, action, form)
	}
	cluster := strings.Contains(action, "Cluster") || action == "CreateDBInstance"
	kind := map[bool]string{true: "DBCluster", false: "DBInstance"}[cluster]
	d, refused := c.find(region, cmp.Or(form.Get("Source"+kind+"Identifier"), form.Get(kind+"Identifier")), cluster)
	switch {
	case refused != nil:
		return "", refused
	case action == "Describe"+kind+"s" && !form.Has("Marker"):
		return tag("Marker", "second"), nil // A page may be empty.
	case action == "Describe"+kind+"s":
		return tag(kind+"s", d.describe()), nil
	case action == "PromoteReadReplica":
		return "", c.promote(d, form)
	case action == "Delete"+kind:
		return "", c.delete(d, form)
	case action == "CreateDBInstance" && (d.status() != "available" || !form.Has("DBInstanceClass")):
		return "", wrongState(true)
	case action == "CreateDBInstance":
		return "", c.create(&Database{Region: region, ID: form.Get("DBInstanceIdentifier"), Parent: d}, form)
	case action == "Restore"+kind+"ToPointInTime":
		if at, err := time.Parse(time.RFC3339, form.Get("RestoreTime")+form.Get("RestoreToTime")); err != nil || !at.Before(d.Restorable) {
			return "", refuse("InvalidRestoreFault")
		}
		return "", c.create(&Database{Region: region, ID: form.Get("TargetDBInstanceIdentifier") + form.Get("DBClusterIdentifier"), Cluster: cluster}, form)
	}
	return "", refuse("InvalidAction")
}

// promote leaves the replica "available" for a while, and clears its source before it has rebooted.
func (c *Cloud) promote(d *Database, form url.Values) *refusal {
	if d.Source == nil || d.promoting || d.status() != "available" {
		return wrongState(false)
	}
	d.promoting, d.Retention = true, cmp.Or(form.Get("BackupRetentionPeriod"), "1")
	c.stages(func() {}, func() { d.Status = "modifying" }, func() { d.Status, d.Source = "rebooting", nil }, func() { call(d.OnPromote); d.Status = "" })
	return nil
}

func (c *Cloud) create(d *Database, form url.Values) *refusal {
	if existing, _ := c.find(d.Region, d.ID, d.Cluster); existing != nil {
		return refuse(map[bool]string{true: "DBClusterAlreadyExistsFault", false: "DBInstanceAlreadyExists"}[d.Cluster])
	}
	d.Status, d.Tags = "creating", map[string]string{}
	d.Subnets, d.Groups = cmp.Or(form.Get("DBSubnetGroupName"), "default"), list(form, "VpcSecurityGroupIds.VpcSecurityGroupId.%d")
	for i, key := range list(form, "Tags.Tag.%d.Key") {
		d.Tags[key] = form.Get(fmt.Sprintf("Tags.Tag.%d.Value", i+1))
	}
	c.Databases = append(c.Databases, d)
	c.stages(func() {}, func() {
		if d.Status == "creating" {
			d.Status, d.Address = "", c.CopyAt
		}
	})
	return nil
}

func (c *Cloud) delete(d *Database, form url.Values) *refusal {
	switch {
	case d.Status == "deleting", d.Status == "creating", slices.ContainsFunc(c.Databases, func(other *Database) bool { return other.Parent == d }):
		return wrongState(d.Cluster)
	case d.Parent == nil && form.Get("SkipFinalSnapshot") != "true":
		return refuse("InvalidParameterCombination")
	}
	d.Status = "deleting"
	c.stages(func() { c.Databases = slices.DeleteFunc(c.Databases, func(other *Database) bool { return other == d }) })
	return nil
}
