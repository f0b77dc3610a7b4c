package capacitytest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Kubeconfig is one that leads to a server with a certificate, in the namespace [Cluster].
func Kubeconfig(url string, certificate []byte, token string) []byte {
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	return fmt.Appendf(nil, `current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: test, user: {token: %q}}]
`, Cluster, url, authority, token)
}

// Before puts the faults in front of a Kubernetes API server.
func (f *Faults) Before(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch refusal := f.refusal(r, r.Method != http.MethodGet); refusal {
		case http.StatusTooManyRequests:
			refuse(w, refusal, "too many requests")
		case http.StatusForbidden:
			refuse(w, refusal, "not authorized to patch")
		default:
			server.ServeHTTP(w, r)
		}
	})
}

func refuse(w http.ResponseWriter, code int, message string) {
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind":"Status","code":%d,"message":%q}`, code, message)
}

type kubePatch struct {
	Metadata struct{ ResourceVersion string }
	Spec     struct{ Replicas, MinReplicas, MaxReplicas *int }
}

// Kubernetes serves the fleet as the Deployment or StatefulSet [Name] in the namespace
// [Cluster], with a HorizontalPodAutoscaler if it has bounds.
func (f *Fleet) Kubernetes(kind string) http.Handler {
	workload := "/apis/apps/v1/namespaces/" + Cluster + "/" + strings.ToLower(kind) + "s/" + Name
	const autoscalers = "/apis/autoscaling/v2/namespaces/" + Cluster + "/horizontalpodautoscalers"
	const autoscaler = `{"metadata":{"name":%q},"spec":{"scaleTargetRef":{"kind":%q,"name":%q},"minReplicas":%d,"maxReplicas":%d}}`
	return f.Before(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		switch call := r.Method + " " + r.URL.Path; {
		case call == "GET "+workload:
			fmt.Fprintf(w, `{"metadata":{"generation":1},"spec":{"replicas":%d},"status":{"observedGeneration":1,"replicas":%d,"readyReplicas":%d,`+
				`"conditions":[{"type":"ReplicaFailure","status":%q,"message":%q}]}}`,
				f.size.Desired, len(f.readyAt), f.ready(), map[bool]string{true: "True", false: "False"}[f.stuck()], NoRoom)
		case call == "GET "+workload+"/scale":
			fmt.Fprintf(w, `{"metadata":{"resourceVersion":"%d"},"spec":{"replicas":%d}}`, f.version, f.size.Desired)
		case call == "GET "+autoscalers && r.FormValue("continue") == "":
			fmt.Fprintf(w, `{"metadata":{"continue":"next"},"items":[`+autoscaler+`]}`, "other", "ReplicaSet", Name, 7, 7)
		case call == "GET "+autoscalers && f.size.Bounded:
			fmt.Fprintf(w, `{"items":[`+autoscaler+`]}`, "own", kind, Name, f.size.Min, f.size.Max)
		case call == "GET "+autoscalers, call == "GET /api/v1/namespaces/"+Cluster+"/resourcequotas":
			fmt.Fprint(w, `{"items":[]}`)
		case call == "PATCH "+workload+"/scale", call == "PATCH "+autoscalers+"/own" && f.size.Bounded:
			f.patch(w, r)
		default:
			refuse(w, http.StatusNotFound, r.URL.Path+" not found")
		}
	}))
}

func (f *Fleet) patch(w http.ResponseWriter, r *http.Request) {
	var patch kubePatch
	err, size := json.NewDecoder(r.Body).Decode(&patch), f.size
	assign(&size.Desired, patch.Spec.Replicas)
	assign(&size.Min, patch.Spec.MinReplicas)
	assign(&size.Max, patch.Spec.MaxReplicas)
	switch version := patch.Metadata.ResourceVersion; {
	case err != nil || r.Header.Get("Content-Type") != "application/merge-patch+json":
		refuse(w, http.StatusUnsupportedMediaType, "not a merge patch")
	case version != "" && version != strconv.Itoa(f.version):
		refuse(w, http.StatusConflict, "the object has been modified")
	case size.Bounded && (size.Min < 1 || size.Min > size.Max):
		refuse(w, http.StatusUnprocessableEntity, "minReplicas must be from 1 to maxReplicas")
	default:
		if r.URL.Query().Get("dryRun") != "All" {
			f.set(size)
		}
		fmt.Fprint(w, "{}")
	}
}
