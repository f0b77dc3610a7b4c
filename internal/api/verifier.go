package api

// RouteVerifier gives a node what its PostgreSQL must store of a member's password. Servers and agents serve it.
var RouteVerifier = Route{"GET", "/v1/member/verifier", agents}
