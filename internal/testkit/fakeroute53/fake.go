//go:build unix

// Package fakeroute53 is one hosted zone of Route 53 for tests, written from the
// API's documentation: atomic batches, exact deletes, pages, a delay until changes
// are answered, health checks, and the errors that it can be told to give.
package fakeroute53

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// ZoneID is the id of the zone.
const ZoneID = "Z0FAKE"

// Fake is the API, as an [http.Handler], and the zone's name server.
type Fake struct {
	zone  string
	delay time.Duration
	mux   *http.ServeMux

	mu sync.Mutex
	// versions has the zone after each change. The API shows the last, and DNS the last that is in sync.
	versions  []version
	checks    []healthCheck
	created   int
	changing  bool
	intercept func(operation string) *Error
}

type version struct {
	sets   []recordSet
	inSync time.Time
}

// Error is a refusal.
type Error struct {
	Status        int
	Code, Message string
	// Late has the call take effect all the same, as when only its reply is lost.
	Late bool
}

// Unavailable and Throttled are how the API says that it is down, and that it is asked too often.
var (
	Unavailable = &Error{Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable", Message: "Service is unavailable"}
	Throttled   = &Error{Status: http.StatusBadRequest, Code: "Throttling", Message: "Rate exceeded"}
)

// New returns an empty zone whose changes are in sync after a delay.
func New(zone string, delay time.Duration) *Fake {
	f := &Fake{zone: zone + ".", delay: delay, mux: http.NewServeMux(), versions: []version{{}}}
	f.route("GET /hostedzonesbyname", "ListHostedZonesByName", f.listZones)
	f.route("GET /hostedzone/{zone}", "GetHostedZone", f.getZone)
	f.route("GET /hostedzone/{zone}/rrset", "ListResourceRecordSets", f.listSets)
	f.route("POST /hostedzone/{zone}/rrset", "ChangeResourceRecordSets", f.change)
	f.route("GET /change/{id}", "GetChange", f.getChange)
	f.route("POST /healthcheck", "CreateHealthCheck", f.createCheck)
	f.route("GET /healthcheck", "ListHealthChecks", f.listChecks)
	f.route("GET /healthcheck/{id}", "GetHealthCheck", f.getCheck)
	f.route("DELETE /healthcheck/{id}", "DeleteHealthCheck", f.deleteCheck)
	return f
}

// Intercept has a function see each call first. It may hold the call up, or give it an error.
func (f *Fake) Intercept(intercept func(operation string) *Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = intercept
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
	f.mux.ServeHTTP(w, r)
}

// fields are the elements of a reply.
type fields map[string]any

// route serves an operation, which is called with the lock held.
func (f *Fake) route(pattern, operation string, do func(r *http.Request, body []byte) (fields, *Error)) {
	f.mux.HandleFunc(strings.Replace(pattern, " ", " /2013-04-01", 1), func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.mu.Lock()
		intercept := f.intercept
		f.mu.Unlock()
		var reply fields
		var failure, refusal *Error
		if intercept != nil {
			failure = intercept(operation)
		}
		if zone := r.PathValue("zone"); zone != "" && zone != ZoneID {
			failure = &Error{Status: http.StatusNotFound, Code: "NoSuchHostedZone", Message: "No hosted zone found with ID: " + zone}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if failure == nil || failure.Late {
			if reply, refusal = do(r, body); refusal != nil {
				failure = refusal
			}
		}
		root := operation + "Response"
		if w.Header().Set("Content-Type", "text/xml"); failure != nil {
			w.WriteHeader(failure.Status)
			root, reply = "ErrorResponse", fields{"Error": struct{ Code, Message string }{failure.Code, failure.Message}, "RequestId": time.Now().UnixNano()}
		}
		fmt.Fprintf(w, "<%s>", root)
		for name, value := range reply {
			_ = xml.NewEncoder(w).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: name}})
		}
		fmt.Fprintf(w, "</%s>", root)
	})
}

func refuse(code, format string, args ...any) (fields, *Error) {
	return nil, &Error{Status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...)}
}

type hostedZone struct {
	ID   string `xml:"Id"`
	Name string
}

func (f *Fake) listZones(*http.Request, []byte) (fields, *Error) {
	return fields{"HostedZones": struct{ HostedZone []hostedZone }{[]hostedZone{{"/hostedzone/" + ZoneID, f.zone}, {"/hostedzone/ZNEXT", "next.example.org."}}}}, nil
}

func (f *Fake) getZone(*http.Request, []byte) (fields, *Error) {
	return fields{"HostedZone": hostedZone{"/hostedzone/" + ZoneID, f.zone}, "DelegationSet": struct {
		Names []string `xml:"NameServers>NameServer"`
	}{[]string{"ns-1.invalid", "ns-2.invalid"}}}, nil
}

type healthCheck struct {
	ID                string `xml:"Id"`
	CallerReference   string
	HealthCheckConfig struct {
		Type, ResourcePath       string
		IPAddress                string `xml:",omitempty"`
		FullyQualifiedDomainName string `xml:",omitempty"`
		Port                     int
	}
}

// HealthChecks counts the health checks.
func (f *Fake) HealthChecks() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.checks)
}

func (f *Fake) createCheck(_ *http.Request, body []byte) (fields, *Error) {
	var check healthCheck
	if err := xml.Unmarshal(body, &check); err != nil || check.CallerReference == "" || len(check.CallerReference) > 64 {
		return refuse("InvalidInput", "the request is not valid: %v", err)
	}
	f.created++
	check.ID = fmt.Sprintf("check-%d", f.created)
	f.checks = append(f.checks, check)
	return fields{"HealthCheck": check}, nil
}

// listChecks has one on each page.
func (f *Fake) listChecks(r *http.Request, _ []byte) (fields, *Error) {
	rest := f.checks[max(0, f.findCheck(r.FormValue("marker"))):]
	reply := fields{"HealthChecks": struct{ HealthCheck []healthCheck }{rest[:min(1, len(rest))]}, "IsTruncated": len(rest) > 1}
	if len(rest) > 1 {
		reply["NextMarker"] = rest[1].ID
	}
	return reply, nil
}

func (f *Fake) findCheck(id string) int {
	return slices.IndexFunc(f.checks, func(check healthCheck) bool { return check.ID == id })
}

func (f *Fake) getCheck(r *http.Request, _ []byte) (fields, *Error) {
	at := f.findCheck(r.PathValue("id"))
	if at < 0 {
		return nil, &Error{Status: http.StatusNotFound, Code: "NoSuchHealthCheck", Message: "no such health check"}
	}
	return fields{"HealthCheck": f.checks[at]}, nil
}

func (f *Fake) deleteCheck(r *http.Request, _ []byte) (fields, *Error) {
	_, missing := f.getCheck(r, nil)
	f.checks = slices.DeleteFunc(f.checks, func(check healthCheck) bool { return check.ID == r.PathValue("id") })
	return nil, missing
}
