package wire

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// SocketPath is where the service of a file listens. Every path to the same file gives the same socket, and the
// file need not exist yet. Another hard link gives another socket.
func SocketPath(file string) (string, error) {
	dir, name := filepath.Split(file)
	path, err := filepath.EvalSymlinks(file)
	if err != nil {
		if path, err = filepath.EvalSymlinks(cmp.Or(dir, ".")); err != nil {
			return "", err
		}
		path = filepath.Join(path, name)
	}
	if !filepath.IsAbs(path) {
		here, err := syscall.Getwd() // which, unlike $PWD, has no links
		if err != nil {
			return "", err
		}
		path = filepath.Join(here, path)
	}
	// Not $TMPDIR or $XDG_RUNTIME_DIR, which differ between one user's processes.
	folder := cmp.Or(os.Getenv("LADLE_SOCKET_DIR"), fmt.Sprint("/tmp/ladle-", os.Geteuid()))
	return filepath.Join(folder, fmt.Sprintf("%.16x.sock", sha256.Sum256([]byte(path)))), nil
}

// CheckFolder refuses the folder of a socket unless it is the user's alone.
func CheckFolder(socket string) error {
	dir := filepath.Dir(socket)
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(owner.Uid) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s must be a folder that only you can use; fix it, or set LADLE_SOCKET_DIR to another", dir)
	}
	return nil
}
