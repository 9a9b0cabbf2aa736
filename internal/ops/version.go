package ops

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/ladle/ladle/store"
)

// VersionReply describes this build.
type VersionReply struct {
	Ladle    string `json:"ladle"`
	Format   int    `json:"format"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// release is set by the linker when a wheel is built.
var release string

// Version describes this build. It needs no file.
func Version() *VersionReply {
	reply := &VersionReply{Ladle: cmp.Or(release, "devel"), Format: store.Format, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		reply.Ladle = info.Main.Version
	}
	return reply
}
