package state

var credentialCommands = map[string]Command{}

// Credentials is what the cluster remembers of certificates.
type Credentials struct{}
