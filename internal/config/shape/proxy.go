package shape

import (
	"strconv"

	"github.com/failoverd/failoverd/internal/core/model"
)

const maxClients = 1_000_000

var proxyShape = Section{Title: "A proxy", Keys: []Key{
	k("region", aName, needed, "Where it runs. Reads go to the standbys of this region first."),
	k("listen", List{listenerShape}, needed, "Where it takes clients."),
	k("hold", Within("1s", "1h"), Default(model.FormatDuration(model.DefaultHold)),
		"How long a client waits for a primary. Longer than the `failover.drain` of each of its services."),
	k("max_sessions", Count{maxClients}, Default(strconv.Itoa(model.DefaultMaxSessions)), "The most clients of each copy. At least 1."),
	k("max_waiting", Count{maxClients}, Default(strconv.Itoa(model.DefaultMaxWaiting)),
		"The most clients of each copy that have yet to get a session. At least 1."),
	k("tls", proxyTLSShape, says("the cluster's certificate"), "Your own certificate, which clients are shown."),
	k("health", anAddress, says("off"), "Plain HTTP for health checks and metrics."),
}}

var listenerShape = keysOf(
	k("address", anAddress, needed, "Where clients connect. The host may be `0.0.0.0` or `[::]`."),
	k("service", aName, needed, "A service whose PostgreSQL runs under agents."),
	k("target", choice("primary", "replica"), Default("primary"),
		"With `replica`, sessions are read-only and go to the standbys, or to the primary if none is within `max_lag`."),
	k("max_lag", Within("2s", "1d"), says("`%v`", model.DefaultMaxLag), "With `target: replica`, how far behind a standby may be."),
)

var proxyTLSShape = keysOf(
	k("cert", aFile, needed, "The certificate and its chain, in PEM."),
	k("key", aFile, needed, "Its private key, in PEM."),
)
