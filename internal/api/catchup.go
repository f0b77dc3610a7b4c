package api

// CatchUp is how far a standby that does not hear from its primary has come with the archive.
type CatchUp struct {
	// Awaited is set while a promotion should wait, since the standby is getting on.
	Awaited bool `json:"awaited,omitempty"`
	// Ahead is set if the archive is known to have more than the standby, and Level if it is known not to.
	Ahead bool `json:"ahead,omitempty"`
	Level bool `json:"level,omitempty"`
	// Segments counts those that it has taken.
	Segments int    `json:"segments,omitempty"`
	Trouble  string `json:"trouble,omitempty"`
}
