// Package dashboard shows a cluster in a browser. It only reads: where a person
// must act, it gives the command.
package dashboard

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode"

	"golang.org/x/text/runes"
)

//go:embed assets templates
var files embed.FS

// Dashboard serves the pages to whoever has its secret address.
type Dashboard struct {
	listener net.Listener
	// root is the secret path. Unlike a cookie, it is not sent to the host's other ports.
	root string
	// instance lets a page tell this process from one that took its port, and so has been sent the root.
	instance  string
	source    *source
	templates *template.Template
}

// New returns a dashboard of a cluster for a listener on loopback.
func New(cluster Cluster, listener net.Listener, shell Shell) *Dashboard {
	d := &Dashboard{listener: listener, root: "/" + rand.Text() + "/", instance: rand.Text(), source: newSource(cluster)}
	d.templates = template.Must(template.New("").Funcs(functions(d.root, shell)).ParseFS(files, "templates/*.html"))
	return d
}

// URL is the secret address of the first page.
func (d *Dashboard) URL() string { return "http://" + d.listener.Addr().String() + d.root }

// Serve answers until ctx ends, and closes the listener.
func (d *Dashboard) Serve(ctx context.Context) error {
	server := &http.Server{Handler: guard(d.root, d.routes()), ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	defer d.source.close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(d.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (d *Dashboard) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+d.root+"assets/{file}", http.StripPrefix(d.root, http.FileServerFS(files)))
	for pattern, build := range map[string]func(visit) page{
		"{$}": visit.overviewPage, "services/{service}": visit.servicePage,
		"runs": visit.runsPage, "runs/{id}": visit.runPage,
		"drills": visit.drillsPage, "backups": visit.backupsPage, "audit": visit.auditPage,
		"": func(visit) page { return missing("There is no such page.") },
	} {
		mux.HandleFunc("GET "+d.root+pattern, func(w http.ResponseWriter, r *http.Request) {
			v := d.source.visit(r)
			shown := page{Template: "waiting", Title: "Waiting for the cluster"}
			if v.overview.Known() {
				shown = build(v)
			}
			d.write(w, v, shown)
		})
	}
	return mux
}

// page is what goes inside the frame.
type page struct {
	Template, Title string
	// Tab is the entry of the navigation that it belongs to.
	Tab  string
	Data any
}

func missing(why string) page { return page{Template: "missing", Title: "Not found", Data: why} }

// frame is what every page has.
type frame struct {
	page
	Cluster, Instance string
	// Notice is set while the view is stale.
	Notice  *notice
	Age     time.Duration
	Refresh time.Duration
	Content template.HTML
}

func (d *Dashboard) write(w http.ResponseWriter, v visit, shown page) {
	var content, whole bytes.Buffer
	err := d.templates.ExecuteTemplate(&content, shown.Template, shown.Data)
	err = errors.Join(err, d.templates.ExecuteTemplate(&whole, "frame", frame{
		page: shown, Cluster: v.status().Cluster, Instance: d.instance, Notice: v.notice(), Age: v.overview.Age(),
		Refresh: refreshEvery(v.status()), Content: template.HTML(content.String()),
	}))
	if err != nil {
		http.Error(w, "the page cannot be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if shown.Template == "missing" {
		w.WriteHeader(http.StatusNotFound)
	}
	// Escaping leaves the characters that turn text around, which a browser obeys.
	_, _ = w.Write(runes.Remove(runes.In(unicode.Bidi_Control)).Bytes(whole.Bytes()))
}

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
}

// guard lets a request through only if it is under the secret root, and names this
// host by a name that no site can make its own. Any port will do, since ssh may forward another.
func guard(root string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		switch prefix := r.URL.Path[:min(len(root), len(r.URL.Path))]; {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "The dashboard answers only as 127.0.0.1 or localhost.", http.StatusMisdirectedRequest)
		case subtle.ConstantTimeCompare([]byte(prefix), []byte(root)) != 1:
			http.Error(w, "Open the whole address that drctl ui printed. It is different each time.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
