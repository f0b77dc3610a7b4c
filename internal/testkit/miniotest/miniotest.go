// Package miniotest runs a throwaway MinIO on loopback, for tests that need S3.
package miniotest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// Server is a running MinIO. Its buckets are addressed by path.
type Server struct {
	// Endpoint is a URL, such as http://127.0.0.1:41234.
	Endpoint, Region     string
	AccessKey, SecretKey string
}

// Start returns once a new server is ready, and ends it with the test.
func Start(t testing.TB) Server {
	t.Helper()
	program, err := find()
	if err != nil {
		pgtest.Missing(t, err)
	}
	// Another process may take the port before MinIO does.
	for range 3 {
		var s Server
		if s, err = start(t, program); err == nil {
			return s
		}
	}
	t.Fatal(err)
	return Server{}
}

// find looks on PATH, then in the .tools above the working directory.
func find() (string, error) {
	if program, err := exec.LookPath("minio"); err == nil {
		return program, nil
	}
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if program, err := exec.LookPath(filepath.Join(dir, ".tools", "minio", "bin", "minio")); err == nil {
			return program, nil
		}
	}
	return "", errors.New("minio is neither on PATH nor in .tools/minio/bin; `make test` installs it")
}

func start(t testing.TB, program string) (Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Server{}, err
	}
	address := listener.Addr().String()
	if err := listener.Close(); err != nil {
		return Server{}, err
	}
	s := Server{Endpoint: "http://" + address, Region: "us-east-1", AccessKey: "testing", SecretKey: rand.Text()}
	dir := t.TempDir()
	var log strings.Builder
	cmd := exec.Command(program, "server", "--quiet", "--address", address, "--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
	// MINIO_CI_CD keeps it from reserving memory for a production load.
	cmd.Env = []string{"HOME=" + dir, "MINIO_ROOT_USER=" + s.AccessKey, "MINIO_ROOT_PASSWORD=" + s.SecretKey,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on"}
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		return Server{}, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	stop := func() {
		_ = cmd.Process.Kill()
		<-exited
	}
	t.Cleanup(stop)
	for deadline := time.After(time.Minute); !s.ready(); {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-deadline:
		case <-exited:
		}
		stop()
		return Server{}, fmt.Errorf("MinIO did not become ready on %s:\n%s", address, &log)
	}
	return s, nil
}

func (s Server) ready() bool {
	client := http.Client{Timeout: time.Second}
	response, err := client.Get(s.Endpoint + "/minio/health/cluster")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Client returns a client that may do anything.
func (s Server) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: s.Region, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, ""),
	})
}

// Bucket makes a bucket without versions and returns its name.
func (s Server) Bucket(t testing.TB) string { return s.bucket(t, false) }

// LockedBucket makes a bucket with Object Lock, and so with versions, and returns
// its name. It has no default retention.
func (s Server) LockedBucket(t testing.TB) string { return s.bucket(t, true) }

func (s Server) bucket(t testing.TB, lock bool) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:10])
	if _, err := s.Client().CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name, ObjectLockEnabledForBucket: &lock}); err != nil {
		t.Fatalf("making a bucket: %v", err)
	}
	return name
}

// env returns variables, as NAME=value, that lead the AWS SDK in a child process
// to this server and to no other address or credentials.
func (s Server) env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_REGION=" + s.Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey, "AWS_SESSION_TOKEN=",
		"AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Setenv sets [Server.Env] in this process until the test ends. The test cannot be
// parallel.
func (s Server) Setenv(t testing.TB) {
	for _, variable := range s.env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// CredentialsFile writes the credentials as the default profile of a file that
// anybody may read, in a directory of [pgtest.Owner], and returns its path.
func (s Server) CredentialsFile(t testing.TB) string {
	t.Helper()
	path := filepath.Join(pgtest.TempDir(t), "credentials")
	text := fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", s.AccessKey, s.SecretKey)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
