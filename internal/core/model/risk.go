package model

// Consent is a kind of harm that a change of the topology must be allowed to do.
type Consent string

// Flag is how drctl apply gives the consent.
func (c Consent) Flag() string { return "--accept-" + string(c) }

// The consents.
const (
	CorruptionRisk Consent = "corruption-risk"
	BackupLoss     Consent = "backup-loss"
)

// Risk is a change that needs consent.
type Risk struct {
	Consent Consent     `json:"consent"`
	Service ServiceName `json:"service"`
	What    string      `json:"what"`
}
