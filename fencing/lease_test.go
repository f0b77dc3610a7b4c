package fencing

import (
	"testing"
	"time"
)

const lease = 5 * time.Second

var (
	servers     = []Member{"s1", "s2", "s3"}
	noStandby   = Terms{Servers: servers, Lease: lease}
	oneStandby  = Terms{Servers: servers, Standbys: []Member{"db2"}, Lease: lease}
	twoStandbys = Terms{Servers: servers, Standbys: []Member{"db2", "db3"}, Lease: lease}
)

func second(n int) Instant { return Instant(time.Duration(n) * time.Second) }

func TestLeaseNeedsAMajorityOfServersOrEveryStandby(t *testing.T) {
	for name, c := range map[string]struct {
		terms    Terms
		promised []Member
		leased   bool
	}{
		"a majority":         {twoStandbys, []Member{"s1", "s3"}, true},
		"every standby":      {twoStandbys, []Member{"db2", "db3"}, true},
		"some of each":       {twoStandbys, []Member{"s1", "db2"}, false},
		"one server twice":   {twoStandbys, []Member{"s1", "s1"}, false},
		"strangers":          {twoStandbys, []Member{"s1", "s8", "s9"}, false},
		"all of no standbys": {noStandby, []Member{"s1"}, false},
	} {
		holder := NewHolder(c.terms)
		renewal := holder.Begin(second(10))
		for _, member := range c.promised {
			renewal.Promised(member)
		}
		var want Instant
		if c.leased {
			want = second(10).Add(4750 * time.Millisecond)
		}
		if got := holder.Deadline(); got != want {
			t.Errorf("%s: the deadline is %d, want %d", name, got, want)
		}
	}
}

func TestRenewalsNeitherAddUpNorShortenTheLease(t *testing.T) {
	holder := NewHolder(noStandby)
	early, late := holder.Begin(second(1)), holder.Begin(second(2))
	if early.Promised("s1") || late.Promised("s2") {
		t.Fatal("promises to different renewals made a lease")
	}
	if !late.Promised("s3") {
		t.Fatal("a majority made no lease")
	}
	if deadline := holder.Deadline(); early.Promised("s2") || holder.Deadline() != deadline {
		t.Error("an overtaken renewal moved the deadline")
	}
}

func TestSurrenderDiscardsRenewalsInFlight(t *testing.T) {
	holder := NewHolder(oneStandby)
	holder.Begin(second(1)).Promised("db2")
	inFlight := holder.Begin(second(2))
	holder.Surrender()
	if inFlight.Promised("db2") || holder.Deadline() != 0 {
		t.Errorf("the deadline is %d after a surrender", holder.Deadline())
	}
}

func TestProofMeetsEveryWayToRenew(t *testing.T) {
	unleased := Terms{Servers: servers}
	by := func(members ...Member) Proof { return Proof{Confirmed: members} }
	for name, c := range map[string]struct {
		proof Proof
		inUse []Terms
		holds bool
	}{
		"a majority and a standby":          {by("s1", "s2", "db3"), []Terms{twoStandbys}, true},
		"a majority with no standby to ask": {by("s1", "s2"), []Terms{noStandby}, true},
		"servers alone":                     {by(servers...), []Terms{twoStandbys}, false},
		"one server twice":                  {by("s1", "s1", "db2", "db3"), []Terms{twoStandbys}, false},
		"only the newer terms":              {by("s1", "s2", "db3"), []Terms{oneStandby, twoStandbys}, false},
		"both terms":                        {by("s1", "s2", "db2"), []Terms{oneStandby, twoStandbys}, true},
		"terms with no lease":               {by("s1", "s2", "db2"), []Terms{unleased, oneStandby}, false},
		"no terms":                          {by(servers...), nil, false},
		"a surrender":                       {Proof{Surrendered: true}, []Terms{unleased}, true},
	} {
		if got := c.proof.Holds(c.inUse); got != c.holds {
			t.Errorf("%s: Holds is %t", name, got)
		}
	}
}

func TestGrantorPromisesOnlyLiveEpochsAndSavedLengths(t *testing.T) {
	g := NewGrantor(Memory{Revoked: 2, Length: lease}, 0)
	g.SetLength(2 * lease)
	memory, _ := g.BeginSave(0)
	for _, c := range []struct {
		epoch  Epoch
		length time.Duration
		want   bool
	}{
		{1, lease, false}, {2, lease, false}, {3, lease, true}, {9, time.Second, true}, {3, 0, false}, {3, lease + 1, false},
	} {
		if got := g.Promise(c.epoch, c.length, 0); got != c.want {
			t.Errorf("Promise(%d, %s) is %t", c.epoch, c.length, got)
		}
	}
	g.Saved(memory)
	if !g.Promise(3, 2*lease, 0) {
		t.Error("a saved length is refused")
	}
}

func TestGrantorConfirmsAfterTheSaveAndTheLastPromise(t *testing.T) {
	g := NewGrantor(Memory{Length: lease}, 0)
	g.Promise(1, lease, second(10))
	g.Revoke(1)
	memory, _ := g.BeginSave(second(11))
	if _, durable := g.ConfirmsAt(1); durable || g.Promise(1, lease, second(11)) {
		t.Error("an unsaved revocation must refuse promises and confirm nothing")
	}
	g.Saved(memory)
	if at, durable := g.ConfirmsAt(1); !durable || at != second(15) {
		t.Errorf("confirms at %d, %t", at, durable)
	}
	if at, durable := NewGrantor(memory, second(100)).ConfirmsAt(1); !durable || at != second(105) {
		t.Errorf("after a restart, confirms at %d, %t", at, durable)
	}
}

func TestShorterLengthIsSavedOnlyOnceItCoversTheLastPromise(t *testing.T) {
	g := NewGrantor(Memory{Length: lease}, 0)
	g.SetLength(time.Second)
	if memory, changed := g.BeginSave(second(3)); changed {
		t.Errorf("saves %+v with 2s of a promise left", memory)
	}
	if memory, changed := g.BeginSave(second(4)); !changed || memory.Length != time.Second {
		t.Errorf("saves %+v, %t with 1s left", memory, changed)
	}
}
