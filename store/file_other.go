//go:build !linux

package store

import "os"

func writeBehind(*os.File) (stop func()) { return func() {} }

func isOnlyOpener(*os.File) bool { return false }
