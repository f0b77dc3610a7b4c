package api

// Custody says whether failoverd runs a service's database. Its zero value means that it does.
type Custody struct {
	Released bool `json:"released,omitempty"`
}
