package rds

import (
	"errors"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/testkit/cloudtest"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

var drivers = []model.DatabaseDriver{model.DriverRDS, model.DriverAurora}

// estate has the primary "one" in a, and "two" in b, at whose endpoint something may listen.
func estate(t *testing.T, driver model.DatabaseDriver, endpoint model.Address) (Database, *cloudtest.Cloud) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	aurora := driver == model.DriverAurora
	one := &cloudtest.Database{
		Region: "sa-east-1", ID: "one", Cluster: aurora, Global: aurora, Writer: aurora, Subnets: "private",
		Groups: []string{"sg-1"}, Restorable: time.Now(),
	}
	two := &cloudtest.Database{Region: "us-east-1", ID: "two", Cluster: aurora, Global: aurora, Source: one}
	cloud := &cloudtest.Cloud{
		Global: "all", Databases: []*cloudtest.Database{one, two}, CopyAt: "127.0.0.1:1", Lose: map[string]int{}, Throttle: map[string]int{},
	}
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	in := func(region string) model.Region {
		return model.Region{AWS: model.AWS{Region: region, Endpoint: server.URL, CredentialsFile: cloudtest.Credentials(t, t.TempDir())}}
	}
	return Database{Regions: map[model.RegionName]model.Region{"a": in("sa-east-1"), "b": in("us-east-1")}, Spec: model.Managed{
		Driver: driver, GlobalCluster: "all", Retention: model.Duration(7 * 24 * time.Hour),
		Login:   model.Login{User: "postgres", Database: "postgres"},
		Members: map[model.RegionName]model.ManagedMember{"a": {ID: "one"}, "b": {ID: "two", Endpoint: endpoint}},
		Tests:   &model.ManagedTests{InstanceClass: "db.t4g.medium"},
	}}, cloud
}

func expose(t *testing.T, server *pgtest.Server) model.Address {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	cloudtest.Serve(t, listener, server)
	return model.Address(listener.Addr().String())
}

// finish repeats a step, through failures that may pass, until nothing is pending.
func finish(t *testing.T, step func() (string, error)) {
	t.Helper()
	for round := 0; ; round++ {
		if pending, err := step(); pending == "" && err == nil {
			return
		} else if Hopeless(err) || round == 30 {
			t.Fatalf("%s: %v", pending, err)
		}
	}
}

func TestWithPostgreSQL(t *testing.T) {
	primary := pgtest.Start(t)
	writable := expose(t, primary)

	t.Run("a promotion survives a lost reply and calls the right region", func(t *testing.T) {
		for _, c := range []struct {
			driver     model.DatabaseDriver
			switchover bool
			call       string
		}{
			{model.DriverRDS, false, "us-east-1 PromoteReadReplica"},
			{model.DriverAurora, false, "us-east-1 FailoverGlobalCluster"},
			{model.DriverAurora, true, "sa-east-1 SwitchoverGlobalCluster"},
		} {
			d, cloud := estate(t, c.driver, writable)
			move, promotions := Move{From: "a", To: "b", Switchover: c.switchover}, 0
			if err := d.Check(t.Context(), move); err != nil {
				t.Fatal(err)
			}
			cloud.With(func() {
				cloud.Lose[strings.Fields(c.call)[1]], cloud.Throttle["DescribeDBInstances"], cloud.Throttle["DescribeGlobalClusters"] = 1, 2, 2
				cloud.Databases[1].OnPromote = func() { promotions++ }
			})
			finish(t, func() (string, error) { return d.Promote(t.Context(), move) })
			calls := cloud.Calls()
			left := slices.ContainsFunc(calls, func(call string) bool { return strings.HasPrefix(call, "sa-east-1") })
			if !slices.Contains(calls, c.call) || left != c.switchover {
				t.Errorf("%s: the calls were %v", c.call, calls)
			}
			if err := d.Check(t.Context(), move); err == nil {
				t.Errorf("%s: what was promoted still counts as a replica", c.call)
			}
			cloud.With(func() {
				if promotions != 1 || (c.driver == model.DriverRDS && cloud.Databases[1].Retention != "7") {
					t.Errorf("%s: %d promotions left %+v", c.call, promotions, cloud.Databases[1])
				}
			})
		}
	})

	t.Run("the word of AWS is not enough", func(t *testing.T) {
		d, cloud := estate(t, model.DriverRDS, expose(t, primary.Standby()))
		cloud.With(func() { cloud.Databases[1].Source = nil })
		if pending, err := d.Promote(t.Context(), Move{From: "a", To: "b"}); err != nil || !strings.Contains(pending, "read-only") {
			t.Errorf("got %q and %v", pending, err)
		}
	})

	t.Run("a login that is refused is no death", func(t *testing.T) {
		d, _ := estate(t, model.DriverRDS, writable)
		primary.Exec("create role powerless login")
		for _, login := range []model.Login{{User: "nobody"}, {User: "powerless"}, {User: "postgres", PasswordFile: "missing"}} {
			login.Database = "postgres"
			d.Spec.Login = login
			if _, err := d.Probe(t.Context(), "b", true); !errors.Is(err, detector.ErrOverloaded) {
				t.Errorf("%+v gives %v", login, err)
			}
		}
		d, _ = estate(t, model.DriverRDS, "127.0.0.1:1")
		if _, err := d.Probe(t.Context(), "b", true); err == nil || errors.Is(err, detector.ErrOverloaded) {
			t.Errorf("a closed port gives %v", err)
		}
	})

	t.Run("checks fail a copy of another moment, and cannot write", func(t *testing.T) {
		d, _ := estate(t, model.DriverRDS, writable)
		for _, sql := range []string{"select true", "select false", "select 1", "select null::bool",
			"delete from failoverd.managed_heartbeat returning true"} {
			d.Spec.Tests.Checks = append(d.Spec.Tests.Checks, model.Check{Name: sql, Database: "postgres", SQL: sql})
		}
		reading, err := d.Probe(t.Context(), "b", true)
		if err != nil {
			t.Fatal(err)
		}
		for off, want := range map[time.Duration]int{0: 2, time.Hour: 1, -time.Minute: 1} {
			_, results := d.Examine(t.Context(), writable, reading.Beat.Add(off))
			if passed := slices.DeleteFunc(slices.Clone(results), func(r model.CheckResult) bool { return !r.Passed }); len(passed) != want ||
				!results[1].Passed {
				t.Errorf("%s from the heartbeat: %+v", off, results)
			}
		}
	})
}

func scratchOf(d Database) state.Scratch {
	return state.Scratch{
		Job: 1, Service: "ledger", Driver: d.Spec.Driver, AWS: d.Regions["a"].AWS, Source: state.Instance{Region: "a", ID: "one"}, Token: "abc",
		Target: time.Now().Add(-time.Minute),
	}
}

func TestCopyIsMadeOnceInItsSourcesNetworkAndDeleted(t *testing.T) {
	for i, driver := range drivers {
		d, cloud := estate(t, driver, "")
		scratch := scratchOf(d)
		cloud.With(func() {
			cloud.Lose = map[string]int{"RestoreDBInstanceToPointInTime": 1, "RestoreDBClusterToPointInTime": 1, "CreateDBInstance": 1,
				"DeleteDBInstance": 1}
		})
		finish(t, func() (string, error) { _, pending, err := d.Restore(t.Context(), scratch); return pending, err })
		cloud.With(func() {
			if made := cloud.Databases[2:]; len(made) != i+1 || made[0].Subnets != "private" || !slices.Equal(made[0].Groups, []string{"sg-1"}) {
				t.Errorf("%s made %d, the first of which is %+v", driver, len(made), made[0])
			}
		})
		finish(t, func() (string, error) { return Delete(t.Context(), scratch, "") })
		cloud.With(func() {
			if len(cloud.Databases) != 2 {
				t.Errorf("%s leaves %d databases", driver, len(cloud.Databases))
			}
		})
	}
}

func TestWhatATestDidNotMakeIsNeitherUsedNorDeleted(t *testing.T) {
	for _, driver := range drivers {
		d, cloud := estate(t, driver, "")
		scratch := scratchOf(d)
		cloud.With(func() {
			cloud.Databases = append(cloud.Databases, &cloudtest.Database{
				Region: "sa-east-1", ID: scratch.Name(), Cluster: d.aurora(), Tags: map[string]string{state.ScratchTag: "other"},
			})
		})
		_, _, restoring := d.Restore(t.Context(), scratch)
		_, deleting := Delete(t.Context(), scratch, "")
		changed := slices.ContainsFunc(cloud.Calls(), func(call string) bool { return !strings.Contains(call, "Describe") })
		if !Hopeless(restoring) || !Hopeless(deleting) || changed {
			t.Errorf("%s: got %v and %v after %v", driver, restoring, deleting, cloud.Calls())
		}
		cloud.With(func() { cloud.Down = []string{"sa-east-1"} })
		if _, err := Delete(t.Context(), scratch, ""); err == nil || Hopeless(err) {
			t.Errorf("%s: a region that is down gives %v", driver, err)
		}
	}
}
