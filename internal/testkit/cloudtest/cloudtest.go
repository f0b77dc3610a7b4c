// Package cloudtest is a stateful fake of the parts of EC2, RDS and Aurora that fencers and
// managed databases use. It follows AWS's documentation: changes take time, lists come in
// pages, and calls are throttled or lost. It checks no signature and no permission.
package cloudtest

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Cloud is every region at one address. It learns a call's region from its signature.
// Once it serves, its fields may be used only within [Cloud.With].
type Cloud struct {
	// Delay is how long each stage of a change takes.
	Delay     time.Duration
	Machines  map[string]*Machine
	Groups    map[string]*Group
	Databases []*Database
	// Global names the one global cluster.
	Global string
	// CopyAt is the address of every restored copy.
	CopyAt string
	// Down regions answer 503.
	Down []string
	// Throttle is how many more calls of each action are throttled, and Lose how many are carried out with no reply.
	Throttle, Lose map[string]int

	mu      sync.Mutex
	calls   []string
	changes []change
	moving  *move
}

type change struct {
	due   time.Time
	apply func()
}

// refusal is an error as AWS gives it.
type refusal struct {
	status int
	code   string
}

func refuse(code string) *refusal {
	if strings.Contains(code, "NotFound") && !strings.Contains(code, ".") {
		return &refusal{http.StatusNotFound, code}
	}
	return &refusal{http.StatusBadRequest, code}
}

// With looks at the cloud or changes it.
func (c *Cloud) With(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	do()
}

// Calls lists every call so far as "region Action".
func (c *Cloud) Calls() (calls []string) {
	c.With(func() { calls = slices.Clone(c.calls) })
	return calls
}

// stages applies each function one delay after the one before.
func (c *Cloud) stages(stages ...func()) {
	for i, stage := range stages {
		c.changes = append(c.changes, change{time.Now().Add(time.Duration(i+1) * c.Delay), stage})
	}
}

// catchUp applies at most one change, so that a slow caller too meets every stage.
func (c *Cloud) catchUp() {
	if at := slices.IndexFunc(c.changes, func(ch change) bool { return !ch.due.After(time.Now()) }); at >= 0 {
		next := c.changes[at]
		c.changes = slices.Delete(c.changes, at, at+1)
		next.apply()
	}
}

var scope = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[^/]+/\d{8}/([^/]+)/(ec2|rds)/aws4_request, `)

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	signed := scope.FindStringSubmatch(r.Header.Get("Authorization"))
	if err := r.ParseForm(); err != nil || signed == nil {
		http.Error(w, "not a signed request to EC2 or RDS", http.StatusForbidden)
		return
	}
	region, service, action := signed[1], signed[2], r.Form.Get("Action")
	var body string
	var refused *refusal
	lost := false
	c.With(func() {
		c.calls = append(c.calls, region+" "+action)
		switch {
		case slices.Contains(c.Down, region):
			refused = &refusal{http.StatusServiceUnavailable, "ServiceUnavailable"}
		case c.Throttle[action] > 0:
			c.Throttle[action]--
			refused = map[string]*refusal{"ec2": {http.StatusServiceUnavailable, "RequestLimitExceeded"}, "rds": refuse("Throttling")}[service]
		case service == "ec2":
			body, refused = c.ec2(region, action, r.Form)
		default:
			body, refused = c.rds(region, action, r.Form)
			body = tag(action+"Result", body)
		}
		if lost = refused == nil && c.Lose[action] > 0; lost {
			c.Lose[action]--
		}
	})
	w.Header().Set("Content-Type", "text/xml")
	switch {
	case lost:
		panic(http.ErrAbortHandler)
	case refused == nil:
		fmt.Fprint(w, tag(action+"Response", body))
	case service == "ec2":
		w.WriteHeader(refused.status)
		fmt.Fprint(w, tag("Response", tag("Errors", tag("Error", tag("Code", refused.code), tag("Message", "refused")))))
	default:
		w.WriteHeader(refused.status)
		fmt.Fprint(w, tag("ErrorResponse", tag("Error", tag("Type", "Sender"), tag("Code", refused.code), tag("Message", "refused"))))
	}
}

// tag writes an element, or nothing for one that is empty and no envelope.
func tag(name string, content ...string) string {
	text := strings.Join(content, "")
	if text == "" && !strings.HasSuffix(name, "Response") && !strings.HasSuffix(name, "Result") {
		return ""
	}
	return "<" + name + ">" + text + "</" + name + ">"
}

// list reads the parameters that a format with a number names, from 1.
func list(form url.Values, format string) (values []string) {
	for i := 1; form.Has(fmt.Sprintf(format, i)); i++ {
		values = append(values, form.Get(fmt.Sprintf(format, i)))
	}
	return values
}

func call(hook func()) {
	if hook != nil {
		hook()
	}
}

// Credentials writes a file of credentials, so that the SDK looks for no others, and returns its path.
func Credentials(t testing.TB, dir string) string {
	t.Helper()
	path := filepath.Join(dir, "aws-credentials")
	if err := os.WriteFile(path, []byte("[default]\naws_access_key_id = test\naws_secret_access_key = test\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
