//go:build !linux

package disk

// IsMountPoint reports whether a volume is mounted on a directory.
func IsMountPoint(dir string) bool { return BeginsVolume(dir) }
