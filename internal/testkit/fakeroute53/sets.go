//go:build unix

package fakeroute53

import (
	"cmp"
	"encoding/xml"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// pageSize is far below Route 53's 300, so that one name can fill several pages.
	pageSize = 2
	// changeTime is how long a zone refuses other changes while it takes one.
	changeTime = 5 * time.Millisecond
)

type recordSet struct {
	Name, Type    string
	SetIdentifier string `xml:",omitempty"`
	Weight        *int
	Failover      string `xml:",omitempty"`
	TTL           *uint32
	Records       []struct{ Value string } `xml:"ResourceRecords>ResourceRecord"`
	AliasTarget   *struct {
		HostedZoneID         string `xml:"HostedZoneId"`
		DNSName              string
		EvaluateTargetHealth bool
	}
	HealthCheckID string `xml:"HealthCheckId,omitempty"`
}

func canonical(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") + "." }

// order is that of a list: by name with its labels reversed, then by type and identifier.
func order(a, b recordSet) int {
	reversed := func(name string) string {
		labels := strings.Split(name, ".")
		slices.Reverse(labels)
		return strings.Join(labels, ".") + "."
	}
	return cmp.Or(cmp.Compare(reversed(a.Name), reversed(b.Name)), cmp.Compare(a.Type, b.Type), cmp.Compare(a.SetIdentifier, b.SetIdentifier))
}

func (f *Fake) latest() []recordSet { return f.versions[len(f.versions)-1].sets }

// Changes counts the batches that were applied.
func (f *Fake) Changes() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.versions) - 1
}

func (f *Fake) listSets(r *http.Request, _ []byte) (fields, *Error) {
	from, _ := slices.BinarySearchFunc(f.latest(), recordSet{Name: canonical(r.FormValue("name")), Type: r.FormValue("type"), SetIdentifier: r.FormValue("identifier")}, order)
	rest := f.latest()[from:]
	reply := fields{"ResourceRecordSets": struct{ ResourceRecordSet []recordSet }{rest[:min(pageSize, len(rest))]}, "IsTruncated": len(rest) > pageSize}
	if len(rest) > pageSize {
		next := rest[pageSize]
		if reply["NextRecordName"], reply["NextRecordType"] = next.Name, next.Type; next.SetIdentifier != "" {
			reply["NextRecordIdentifier"] = next.SetIdentifier
		}
	}
	return reply, nil
}

func (f *Fake) change(_ *http.Request, body []byte) (fields, *Error) {
	if f.changing {
		return refuse("PriorRequestNotComplete", "The request was rejected because Route 53 was still processing a prior request.")
	}
	f.changing = true
	f.mu.Unlock()
	time.Sleep(changeTime)
	f.mu.Lock()
	f.changing = false

	var request struct {
		Changes []struct {
			Action            string
			ResourceRecordSet recordSet
		} `xml:"ChangeBatch>Changes>Change"`
	}
	if err := xml.Unmarshal(body, &request); err != nil || len(request.Changes) == 0 {
		return refuse("InvalidInput", "the request is not valid: %v", err)
	}
	sets := slices.Clone(f.latest())
	for _, change := range request.Changes {
		set := change.ResourceRecordSet
		set.Name = canonical(set.Name)
		slices.SortFunc(set.Records, func(a, b struct{ Value string }) int { return cmp.Compare(a.Value, b.Value) })
		switch at, exists := slices.BinarySearchFunc(sets, set, order); {
		case change.Action == "DELETE" && !exists:
			return refuse("InvalidChangeBatch", "Tried to delete resource record set [name='%s', type='%s'] but it was not found", set.Name, set.Type)
		case change.Action == "DELETE" && !reflect.DeepEqual(sets[at], set):
			return refuse("InvalidChangeBatch", "Tried to delete resource record set [name='%s', type='%s'] but the values provided do not match the current values", set.Name, set.Type)
		case change.Action == "DELETE":
			sets = slices.Delete(sets, at, at+1)
		case change.Action != "CREATE":
			return refuse("InvalidInput", "this imitation has no %s", change.Action)
		case exists:
			return refuse("InvalidChangeBatch", "Tried to create resource record set [name='%s', type='%s'] but it already exists", set.Name, set.Type)
		case f.objection(sets, set) != "":
			return refuse("InvalidChangeBatch", "RRSet with DNS name %s is not permitted: %s", set.Name, f.objection(sets, set))
		default:
			sets = slices.Insert(sets, at, set)
		}
	}
	f.versions = append(f.versions, version{sets, time.Now().Add(f.delay)})
	return f.describe(len(f.versions) - 1), nil
}

func (f *Fake) objection(sets []recordSet, set recordSet) string {
	switch {
	case !strings.HasSuffix("."+set.Name, "."+f.zone), set.Type == "CNAME" && set.Name == f.zone:
		return "it is outside the zone, or a CNAME at its apex"
	case (set.AliasTarget == nil) != (set.TTL != nil && len(set.Records) > 0):
		return "expected exactly one of AliasTarget, or TTL and ResourceRecords"
	case (set.SetIdentifier == "") != (set.Weight == nil && set.Failover == ""):
		return "a routing policy and a SetIdentifier go together"
	case set.HealthCheckID != "" && f.findCheck(set.HealthCheckID) < 0:
		return "there is no such health check"
	}
	for _, other := range sets {
		if other.Name == set.Name && other.Type != set.Type && (other.Type == "CNAME" || set.Type == "CNAME") {
			return "a CNAME conflicts with other records of the same name"
		} else if other.Name == set.Name && other.Type == set.Type && ((other.Weight == nil) != (set.Weight == nil) || (other.Failover == "") != (set.Failover == "")) {
			return "a set with another routing policy has the same name and type"
		}
	}
	return ""
}

func (f *Fake) getChange(r *http.Request, _ []byte) (fields, *Error) {
	id, err := strconv.Atoi(strings.TrimPrefix(r.PathValue("id"), "C"))
	if err != nil || id < 1 || id >= len(f.versions) {
		return nil, &Error{Status: http.StatusNotFound, Code: "NoSuchChange", Message: "no such change"}
	}
	return f.describe(id), nil
}

func (f *Fake) describe(id int) fields {
	status := "INSYNC"
	if time.Now().Before(f.versions[id].inSync) {
		status = "PENDING"
	}
	return fields{"ChangeInfo": struct {
		ID     string `xml:"Id"`
		Status string
	}{"/change/C" + strconv.Itoa(id), status}}
}
