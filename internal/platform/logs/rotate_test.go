package logs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRotationKeepsTheNewestLinesWithinItsBound(t *testing.T) {
	r := Rotation{File: filepath.Join(t.TempDir(), "log"), Limit: 4, Keep: 2}
	absent := r.Rotate()
	writer, err := os.OpenFile(r.File, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err := errors.Join(absent, err); err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	for _, text := range []string{"aaaa", "bb", "bbb", "far too long: cccccccc", "dd"} {
		if _, err := writer.WriteString(text); errors.Join(err, r.Rotate()) != nil {
			t.Fatal("cannot write or rotate", err)
		}
	}
	files, _ := filepath.Glob(r.File + "*")
	var got []string
	for _, file := range files {
		text, _ := os.ReadFile(file)
		got = append(got, string(text))
	}
	if want := []string{"dd", "cccccccc", "bbbbb"}; !slices.Equal(got, want) {
		t.Errorf("%q hold %q, want %q", files, got, want)
	}
}

func TestLogIsEmptiedEvenIfItCannotBeCopied(t *testing.T) {
	r := Rotation{File: filepath.Join(t.TempDir(), "log"), Limit: 4, Keep: 1}
	if err := errors.Join(os.WriteFile(r.File, []byte("aaaa"), 0o600), os.Mkdir(r.Old(1), 0o700)); err != nil {
		t.Fatal(err)
	}
	err := r.Rotate()
	if text, _ := os.ReadFile(r.File); err == nil || len(text) > 0 {
		t.Errorf("got %v, and the log holds %q", err, text)
	}
}
