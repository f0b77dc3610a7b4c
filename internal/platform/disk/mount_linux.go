package disk

import "golang.org/x/sys/unix"

// IsMountPoint reports whether anything is mounted on a directory, even if it is bound from the same device.
func IsMountPoint(dir string) bool {
	var stat unix.Statx_t
	return BeginsVolume(dir) || unix.Statx(unix.AT_FDCWD, dir, 0, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
