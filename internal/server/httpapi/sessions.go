package httpapi

import (
	"cmp"
	"context"
	"strconv"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
)

// sessions needs no leader, since every proxy listens to every server.
func (a *API) sessions(ctx context.Context, r api.Request[api.Empty], view policy.View) (api.Sessions, error) {
	asked := r.HTTP.URL.Query().Get("examine")
	examine, err := strconv.ParseBool(cmp.Or(asked, "false"))
	if err != nil {
		return api.Sessions{}, model.Errorf(model.CodeInvalid, "examine is %.80q; expected true or false", asked)
	}
	return a.Proxies.Survey(ctx, view.Name, examine), nil
}
