package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// CheckRequest asks for a check of the whole file. The objects at one version
// are also checked by their kinds.
type CheckRequest struct {
	At string
}

// CheckReply says what was read and what is wrong.
type CheckReply struct {
	OK       bool          `json:"ok"`
	Version  store.Version `json:"version"`
	Objects  int           `json:"objects"`
	Chunks   int           `json:"chunks"`
	Bytes    int64         `json:"bytes"`
	Problems []string      `json:"problems"`
	Lost     []Loss        `json:"lost"`
}

// A Loss is a range of versions at which damage has made one object unreadable.
type Loss struct {
	Name  string        `json:"name"`
	Kind  store.Kind    `json:"kind"`
	First store.Version `json:"first"`
	Last  store.Version `json:"last"`
}

func (l Loss) String() string {
	versions := fmt.Sprintf("versions %d to %d", l.First, l.Last)
	if l.First == l.Last {
		versions = fmt.Sprint("version ", l.First)
	}
	return fmt.Sprintf("%s %q at %s", cmp.Or(l.Kind, "object"), l.Name, versions)
}

func lossesOf(lost []store.Loss) []Loss {
	all := []Loss{}
	for _, l := range lost {
		all = append(all, Loss(l))
	}
	return all
}

// Check looks for damage. Finding some is a reply, not an error.
func Check(ctx context.Context, call *Call, req CheckRequest) (*CheckReply, error) {
	report, err := call.DB.CheckWith(ctx, verify)
	reply := &CheckReply{Version: report.Version, Chunks: report.Chunks, Bytes: report.ChunkBytes, Problems: orEmpty(report.Problems), Lost: lossesOf(report.Lost)}
	if err == nil {
		err = checkObjects(ctx, call, req.At, reply)
	}
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return nil, err
	}
	if err != nil && len(reply.Problems) == 0 {
		reply.Problems = append(reply.Problems, err.Error())
	}
	reply.OK = len(reply.Problems) == 0
	return reply, nil
}

// verify is the store.Verifier of every kind.
func verify(ctx context.Context, from store.Reader, name string, kind store.Kind) error {
	k, known := kinds[kind]
	if !known || kind == tensor.GroupKind { // a group needs every chunk that it lists
		return store.ErrDamaged
	}
	if err := k.check(ctx, from, name); err != nil || kind != tensor.Kind {
		return err
	}
	// The other kinds' checks read all their content, but a tensor's leaves out the elements.
	t, err := tensor.Open(from, name)
	if err == nil {
		_, err = io.Copy(io.Discard, t.Stream().Reader)
	}
	return err
}

func checkObjects(ctx context.Context, call *Call, at string, reply *CheckReply) error {
	snap, err := snapshot(call.DB, at)
	if err != nil {
		return err
	}
	defer snap.Close()
	infos, err := snap.List(ctx)
	reply.Version = snap.Version()
	reply.Objects = len(infos)
	for _, info := range infos {
		k, ok := kinds[info.Kind]
		if !ok || info.Expired {
			continue
		}
		if err := k.check(ctx, snap, info.Name); errors.Is(err, store.ErrDamaged) {
			reply.Problems = append(reply.Problems, err.Error())
		} else if err != nil {
			return err
		}
	}
	return err
}
