package disk

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Usage is the size of a tree.
type Usage struct {
	// Length is what a copy would take, and Allocated what the tree takes now.
	Length, Allocated int64
}

// Measure adds up a tree but for the directories with some names. It passes over what it cannot read, since files come and go.
func Measure(root string, skipped ...string) (usage Usage) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, unread error) error {
		if unread == nil && entry.IsDir() && slices.Contains(skipped, entry.Name()) {
			return fs.SkipDir
		} else if unread == nil {
			if info, err := entry.Info(); err == nil {
				usage.Length += info.Size()
				usage.Allocated += 512 * info.Sys().(*syscall.Stat_t).Blocks
			}
		}
		return nil
	})
	return usage
}

// Tail returns the whole lines in a file's last bytes, and nothing of one that cannot be read.
func Tail(name string, bytes int64) string {
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, short := file.Seek(-bytes, io.SeekEnd)
	text, _ := io.ReadAll(io.LimitReader(file, bytes))
	if short != nil {
		return string(text)
	}
	_, whole, _ := strings.Cut(string(text), "\n")
	return whole
}
