package model

// AWS says where and as whom to call AWS. What is empty comes from the host's own settings.
type AWS struct {
	Region string `json:"region,omitempty"`
	// Endpoint, if set, takes the place of every service's own.
	Endpoint   string `json:"endpoint,omitempty"`
	RoleARN    string `json:"role_arn,omitempty"`
	ExternalID string `json:"external_id,omitempty"`
	Profile    string `json:"profile,omitempty"`
	// CredentialsFile is absolute, or relative to the directory of whoever reads it.
	CredentialsFile string `json:"credentials_file,omitempty"`
}
