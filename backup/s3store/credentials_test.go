package s3store

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

func TestRotatedKeysAreFollowed(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	defer func(was time.Duration) { rereadEvery = was }(rereadEvery)
	rereadEvery = 0
	var signed atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		signed.Store(r.Header.Get("Authorization"))
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "credentials")
	write := func(text string) { storetest.WantError(t, os.WriteFile(file, []byte(text), 0o600), nil) }
	keys := func(id string) string {
		return fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = secret\n", id)
	}
	write(keys("FIRST"))
	s, err := New(t.Context(), model.S3{Bucket: "b", Endpoint: server.URL, PathStyle: true, CredentialsFile: file})
	storetest.WantError(t, err, nil)
	halfWritten := "[default]\naws_access_key_id = SEC"
	for _, step := range [][2]string{{keys("FIRST"), "FIRST"}, {halfWritten, "FIRST"}, {keys("SECOND"), "SECOND"}} {
		write(step[0])
		storetest.Put(t, s, "a/1")
		if got := signed.Load().(string); !strings.Contains(got, "Credential="+step[1]+"/") {
			t.Errorf("with the file %q, the request has %s", step[0], got)
		}
	}
}
