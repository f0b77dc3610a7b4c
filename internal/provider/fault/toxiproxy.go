package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// toxicName is that of the toxic, with its direction after it. No other is touched.
const toxicName = "failoverd-drill-"

type toxic struct {
	Name       string           `json:"name"`
	Type       string           `json:"type"`
	Stream     string           `json:"stream"`
	Toxicity   float64          `json:"toxicity"`
	Attributes map[string]int64 `json:"attributes"`
}

// turnToxic delays the answers that pass a proxy, or drops all that does. A cut
// closes no connection, since a lost network would not.
func turnToxic(ctx context.Context, fault model.Fault, on bool) error {
	delay := map[string]int64{"latency": fault.Latency.Std().Milliseconds()}
	toxics := []toxic{{toxicName + "downstream", "latency", "downstream", 1, delay}}
	if fault.Kind == model.FaultCut {
		toxics = nil
		for _, stream := range []string{"upstream", "downstream"} {
			toxics = append(toxics, toxic{toxicName + stream, "timeout", stream, 1, map[string]int64{"timeout": 0}})
		}
	}
	for _, t := range toxics {
		request := webhook.Request{URL: strings.TrimSuffix(fault.Toxiproxy, "/") + "/proxies/" + fault.Proxy + "/toxics"}
		done := http.StatusConflict
		var err error
		if !on {
			request.Method, request.URL, done = http.MethodDelete, request.URL+"/"+t.Name, http.StatusNotFound
		} else if request.Body, err = json.Marshal(t); err != nil {
			return err
		}
		err = webhook.Call(ctx, request)
		if refusal, ok := errors.AsType[*webhook.StatusError](err); err != nil && (!ok || refusal.Code != done) {
			return fmt.Errorf("the proxy %s: %w", fault.Proxy, err)
		}
	}
	return nil
}
