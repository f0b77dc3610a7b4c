package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
)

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
