package owned

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/failoverd/failoverd/dnsctl"
)

// format1 is a zone as an earlier release left it. Never change it to make a test pass.
var format1 = []Set{
	{Name: "db.example.com", Type: A, TTL: 5, Values: []string{"192.0.2.2"}},
	{Name: "orders.boxoffice._failoverd.example.com", Type: TXT, TTL: 60, Values: []string{
		"format=1 cluster=boxoffice service=orders epoch=4 version=146", "name=db sum=d63ef3917376",
	}},
}

// storedZone always reads as format1, and notes what it is asked to remove.
type storedZone struct {
	Store
	removed []string
}

func (*storedZone) Read(_ context.Context, name string, _ ...Type) ([]Set, error) {
	return slices.DeleteFunc(slices.Clone(format1), func(set Set) bool { return set.Name != name }), nil
}

func (z *storedZone) Swap(_ context.Context, remove, _ []Set) (string, error) {
	for _, set := range remove {
		z.removed = append(z.removed, set.Name)
	}
	return "", nil
}

func TestAFormat1ClaimStillFencesAndOwnsItsRecords(t *testing.T) {
	store := new(storedZone)
	zone := New(store, "example.com", "boxoffice")
	if err := zone.Apply(t.Context(), dnsctl.Change{Service: "orders", Epoch: 4, Version: 145}); !errors.Is(err, dnsctl.ErrStaleEpoch) {
		t.Errorf("an earlier change gives %v", err)
	}
	// A record that is given up is removed only if its sum is still the same.
	if err := zone.Apply(t.Context(), dnsctl.Change{Service: "orders", Epoch: 5}); err != nil ||
		!slices.Contains(store.removed, "db.example.com") {
		t.Errorf("a change with no records removes %v: %v", store.removed, err)
	}
}
