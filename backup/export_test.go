package backup

import "time"

func init() { followEvery = 50 * time.Millisecond }

// WithPatience sets how long the repository may hold up others.
func (r *Repository) WithPatience(patience time.Duration) *Repository {
	r.patience = patience
	return r
}
