package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/version"
)

// MaxRequest is the largest body that a route accepts. It fits the largest
// topology file in base64.
const MaxRequest = 2 << 20

// MaxMessage bounds the message of an error, which may quote the request.
const MaxMessage = 16 << 10

// CallerHeader names the caller for whom a server forwards a request. It is
// believed only from a server.
const CallerHeader = "Failoverd-Caller"

// Request is a call whose caller is known to be allowed.
type Request[In any] struct {
	HTTP   *http.Request
	Caller model.Identity
	// Key is that of the caller's certificate.
	Key model.KeyID
	// Forwarded is set if another server passed the request on.
	Forwarded bool
	Body      In
	// Raw is the body as it came.
	Raw []byte
}

// Mux is an [http.ServeMux], or the test that lists what one is given.
type Mux interface{ Handle(string, http.Handler) }

// Operation is a route as it is served. The OpenAPI file is made from these.
type Operation struct {
	Route Route
	// In and Out are the types of the bodies, and nil for a route that answers in plain text.
	In, Out reflect.Type
	http.HandlerFunc
}

// Handle serves a route: it checks the caller's role and the size of the body,
// and turns the handler's result into JSON.
func Handle[In, Out any](mux Mux, route Route, handler func(context.Context, Request[In]) (Out, error)) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		// The HTTP server would recover too, but tell nobody, and the caller would try the next server.
		defer func() {
			if cause := recover(); cause != nil {
				slog.Error("a request panicked", "path", route.Path, "panic", cause, "stack", string(debug.Stack()))
				Reply(w, Empty{}, fmt.Errorf("%s %s met a bug in failoverd, whose log has the details: %v",
					route.Method, route.Path, cause))
			}
		}()
		request, err := accept[In](w, r, route)
		var out Out
		if err == nil {
			out, err = handler(r.Context(), request)
		}
		Reply(w, out, err)
	}
	mux.Handle(route.Pattern(), Operation{route, reflect.TypeFor[In](), reflect.TypeFor[Out](), serve})
}

// Reply writes a result, or the error if there is one.
func Reply[Out any](w http.ResponseWriter, out Out, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err == nil {
		// The encoder writes nothing until it has encoded everything.
		if err = json.NewEncoder(w).Encode(out); err == nil {
			return
		}
	}
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		failure = &model.Error{Code: model.CodeInternal, Message: err.Error()}
	}
	if len(failure.Message) > MaxMessage {
		failure = new(*failure)
		failure.Message = strings.ToValidUTF8(failure.Message[:MaxMessage], "") + "..."
	}
	if failure.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(failure.RetryAfter))
	}
	w.WriteHeader(HTTPStatus(failure.Code))
	_ = json.NewEncoder(w).Encode(failure)
}

// Screen lets a check turn callers away from every route. It is asked at each
// request, so it also holds for a connection that is already open.
func Screen(next http.Handler, check func(context.Context, model.Identity, model.KeyID) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A caller who is not identified is refused by the route. A ping only finds a
		// server, and its refusal would read as if none were up.
		if request, err := identify[Empty](r); err == nil && r.URL.Path != RoutePing.Path {
			if err := check(r.Context(), request.Caller, request.Key); err != nil {
				Reply(w, Empty{}, err)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func identify[In any](r *http.Request) (Request[In], error) {
	request := Request[In]{HTTP: r}
	if r.TLS == nil {
		return request, model.Errorf(model.CodeForbidden, "%s needs a client certificate", r.URL.Path)
	}
	cert, err := pki.PeerCertificate(*r.TLS)
	if err == nil && !cert.Identity.Role.IsMember() {
		// A member's connection outlives the certificate that opened it.
		err = cert.CheckCurrent(time.Now())
	}
	if err != nil {
		return request, model.Errorf(model.CodeForbidden, "%v", err)
	}
	request.Caller, request.Key = cert.Identity, cert.Key()
	if caller := r.Header.Get(CallerHeader); caller != "" && request.Caller.Role == model.RoleServer {
		request.Forwarded, request.Key = true, model.KeyID(r.Header.Get(CallerHeader+"-Key"))
		request.Caller = model.Identity{Role: model.Role(r.Header.Get(CallerHeader + "-Role")), Name: model.MemberName(caller)}
	}
	return request, nil
}

func accept[In any](w http.ResponseWriter, r *http.Request, route Route) (Request[In], error) {
	request, err := identify[In](r)
	if err != nil {
		return request, err
	}
	if !route.Allows(request.Caller.Role) {
		return request, model.Errorf(model.CodeForbidden, "the %s role may not %s %s; it needs one of %v",
			request.Caller.Role, route.Method, r.URL.Path, route.Roles)
	}
	if route.Method == http.MethodGet {
		return request, nil
	}
	tooLarge := model.Errorf(model.CodeTooLarge, "the request is larger than the limit of %d MiB", MaxRequest>>20)
	if r.ContentLength > MaxRequest {
		return request, tooLarge
	}
	if request.Raw, err = io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequest)); err != nil {
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return request, tooLarge
		}
		return request, model.Errorf(model.CodeInvalid, "cannot read the request: %v", err)
	}
	if len(request.Raw) > 0 {
		if err := decode(request.Raw, request.Caller.Role, &request.Body); err != nil {
			return request, model.Errorf(model.CodeInvalid, "the request is not the JSON that %s expects: %v", route.Path, err)
		}
	}
	return request, nil
}

// decode refuses a person's unknown field: passing over a misspelt dry_run would
// move a database. A member's may come from a later release, in an upgrade.
func decode[In any](data []byte, from model.Role, body *In) error {
	// This also finds what the decoder does not: more after the first value.
	if err := json.Unmarshal(data, body); err != nil || from.IsMember() {
		return err
	}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	return strict.Decode(new(In))
}

// Forward repeats a request on another server, in the caller's name.
func Forward[Out, In any](ctx context.Context, to *Peer, request Request[In]) (Out, error) {
	header := http.Header{}
	header.Set(CallerHeader, string(request.Caller.Name))
	header.Set(CallerHeader+"-Role", string(request.Caller.Role))
	header.Set(CallerHeader+"-Key", string(request.Key))
	return exchange[Out](ctx, to, request.HTTP.Method, request.HTTP.URL.RequestURI(), header, request.Raw)
}

// Serve answers HTTP on a listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	build := "failoverd/" + version.Get().Version
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Server", build)
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// HTTPStatus is the HTTP status of a reply with the code.
func HTTPStatus(c model.Code) int { return httpStatus[c] }

var httpStatus = map[model.Code]int{
	model.CodeInvalid:     http.StatusBadRequest,
	model.CodeForbidden:   http.StatusForbidden,
	model.CodeNotFound:    http.StatusNotFound,
	model.CodeConflict:    http.StatusConflict,
	model.CodeRefused:     http.StatusUnprocessableEntity,
	model.CodeTooLarge:    http.StatusRequestEntityTooLarge,
	model.CodeUnavailable: http.StatusServiceUnavailable,
	model.CodeInternal:    http.StatusInternalServerError,
}
