package tensor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

// GroupKind is what the store calls a group.
const GroupKind store.Kind = "group"

// A Group reads one version of some named tensors that were stored as one object, such as a
// model's state_dict. It is safe for concurrent use.
type Group struct {
	object   *store.Object
	members  []*Tensor
	byName   map[string]*Tensor
	metadata map[string]string
	number   *int64
}

type groupManifest struct {
	Members  []record `msgpack:"members"`
	Metadata []string `msgpack:"metadata,omitempty"` // key, value, key, value, ...
	Number   *int64   `msgpack:"number,omitempty"`   // nil unless it was published
}

// GroupOptions are the settings of CreateGroup.
type GroupOptions struct {
	// Overwrite replaces any object of that name. Chunks that a member shares with the old member of the same name
	// are not stored again, so frozen layers cost nothing.
	Overwrite bool
	// Metadata is kept with the group, as a safetensors file does.
	Metadata map[string]string
}

// CreateGroup stores some tensors as one object, in bounded memory. It reads them in order.
func CreateGroup(ctx context.Context, tx *store.Tx, name string, members []Member, opts GroupOptions) error {
	return createGroup(ctx, tx, name, members, opts, nil)
}

func createGroup(ctx context.Context, tx *store.Tx, name string, members []Member, opts GroupOptions, number *int64) error {
	e, err := editNew(ctx, tx, name, Options{Overwrite: opts.Overwrite})
	if err == nil {
		err = checkMembers(members)
	}
	if err != nil {
		return err
	}
	before, err := OpenGroup(tx, name)
	if err != nil {
		before = new(Group) // whatever is there, it can be replaced
	}
	m := groupManifest{Number: number}
	var entry store.Entry
	for _, member := range members {
		e.replaced = before.byName[member.Name]
		if err := e.write(member.Source); err != nil {
			return fmt.Errorf("tensor %.100q: %w", member.Name, err)
		}
		e.next.Name = member.Name
		m.Members = append(m.Members, e.next.diff(new(layout), &entry.Chunks))
	}
	for _, key := range slices.Sorted(maps.Keys(opts.Metadata)) {
		m.Metadata = append(m.Metadata, key, opts.Metadata[key])
	}
	if entry.Data, err = pack.Marshal(m); err != nil {
		return err
	}
	return e.replace(GroupKind, entry)
}

func checkMembers(members []Member) error {
	if len(members) > maxMembers {
		return invalid("a group of %d tensors passes the limit of %d", len(members), maxMembers)
	}
	seen := make(map[string]bool, len(members))
	for _, m := range members {
		switch {
		case len(m.Name) > maxKeyBytes || !utf8.ValidString(m.Name):
			return invalid("the name %.100q is not UTF-8 of at most %d bytes", m.Name, maxKeyBytes)
		case seen[m.Name]:
			return invalid("two tensors of the group are called %.100q", m.Name)
		}
		seen[m.Name] = true
	}
	return nil
}

// OpenGroup opens the group called name. It reads no element.
func OpenGroup(from store.Reader, name string) (*Group, error) {
	o, err := from.Object(name, GroupKind)
	if err != nil {
		return nil, err
	}
	var m groupManifest
	if err := pack.Unmarshal(o.Manifest().Data, &m); err != nil || len(m.Metadata)%2 != 0 || len(o.Log()) > 0 {
		return nil, o.Damaged("its manifest cannot be decoded")
	}
	g := &Group{object: o, byName: map[string]*Tensor{}, metadata: map[string]string{}, number: m.Number}
	chunks := o.Manifest().Chunks
	for i := range m.Members {
		var l layout
		if err := l.apply(&m.Members[i], &chunks); err != nil || g.byName[l.Name] != nil {
			return nil, o.Damaged("the manifest describes its tensor %.100q wrongly", l.Name)
		}
		t, err := openLayout(o, fmt.Sprintf("tensor %.100q of %s", l.Name, o), l)
		if err != nil {
			return nil, err
		}
		g.members, g.byName[l.Name] = append(g.members, t), t
	}
	for pair := range slices.Chunk(m.Metadata, 2) {
		g.metadata[pair[0]] = pair[1]
	}
	return g, nil
}

// String names the group, for messages.
func (g *Group) String() string { return g.object.String() }

// Version is the version of the file that the group was opened at.
func (g *Group) Version() store.Version { return g.object.Version() }

// Names lists the tensors in the order they were given.
func (g *Group) Names() []string {
	names := make([]string, len(g.members))
	for i, t := range g.members {
		names[i] = t.stored.Name
	}
	return names
}

// Tensor returns one of them. An unknown name is store.ErrNotFound.
func (g *Group) Tensor(name string) (*Tensor, error) {
	if t := g.byName[name]; t != nil {
		return t, nil
	}
	return nil, notFound("%s has no tensor %.100q", g, name)
}

// Metadata returns a copy of what was stored with the group.
func (g *Group) Metadata() map[string]string { return maps.Clone(g.metadata) }

// Number returns the number that Publish gave the group, if that stored it.
func (g *Group) Number() (number int64, published bool) {
	if g.number == nil {
		return 0, false
	}
	return *g.number, true
}

// Load reads every tensor into memory.
func (g *Group) Load(ctx context.Context) (map[string]Array, error) {
	arrays := make(map[string]Array, len(g.members))
	for _, t := range g.members {
		err := ctx.Err()
		if err == nil {
			arrays[t.stored.Name], err = ReadAll(t)
		}
		if err != nil {
			return nil, err
		}
	}
	return arrays, nil
}
