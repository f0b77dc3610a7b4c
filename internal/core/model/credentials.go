package model

import "time"

// Credential is what the cluster knows of an operator or a viewer. It has no key
// and no dates for those that drctl init made, until they are renewed.
type Credential struct {
	Name    MemberName `json:"name"`
	Role    Role       `json:"role"`
	Key     KeyID      `json:"key_sha256,omitempty"`
	Expires time.Time  `json:"expires,omitzero"`
	Revoked time.Time  `json:"revoked,omitzero"`
}

// CredentialRequest records a certificate that an admin has signed.
type CredentialRequest struct {
	Credential Credential `json:"credential"`
	// Renewal is set if the certificate is for a key that was issued before.
	Renewal bool `json:"renewal,omitempty"`
}
