package tables

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/table"
)

// proposalRows is about how many rows of each table Propose reads.
const proposalRows = 1 << 19

// A candidate is a table that Propose has looked at.
type candidate struct {
	*input
	TableSchema
	samples map[string]sample // by column
	keys    []uint64          // sorted hashes
}

// Propose suggests a schema from the names and the first rows of some tables, for their user to confirm. Of the options
// it uses Separator, TempDir and Progress.
func Propose(ctx context.Context, sources []Source, opts Options) (*Schema, error) {
	s, err := newSpool(ctx, cmp.Or(opts.TempDir, os.TempDir()))
	if err != nil {
		return nil, err
	}
	defer s.close()
	how := reading{separator: opts.Separator, limit: proposalRows, progress: opts.Progress, blockRows: blockRows}
	if how.progress == nil {
		how.progress = func(graph.Progress) {}
	}
	var all []*candidate
	for _, source := range sources {
		c := &candidate{input: &input{spool: s, name: source.Name}, TableSchema: TableSchema{Name: source.Name, Types: map[string]Type{}}}
		if err := cmp.Or(c.read(source.Parts, how), c.inferTypes()); err != nil {
			return nil, errs.ForGo(err, fileNames(sources)...)
		}
		all = append(all, c)
	}
	for _, c := range all {
		if err := c.chooseKey(all); err != nil {
			return nil, err
		}
	}
	schema := new(Schema)
	for _, c := range all {
		c.chooseReferences(all)
		if err := c.chooseTime(); err != nil {
			return nil, err
		}
		schema.Tables = append(schema.Tables, c.TableSchema)
	}
	return schema, nil
}

func (c *candidate) inferTypes() error {
	c.samples = map[string]sample{}
	for _, column := range c.columns {
		if column.unreadable {
			c.Types[column.name] = Ignore
			continue
		}
		s, err := c.sample(column.spooled)
		if err != nil {
			return err
		}
		c.samples[column.name], c.Types[column.name] = s, s.inferType(column)
	}
	return nil
}

var (
	idEnding     = regexp.MustCompile(`(ids?|key|uuid|guid|code|number|no|fk|ref)$`)
	pluralEnding = regexp.MustCompile(`(ies|es|s|y|e)$`)
)

// stem makes the same of users, user and user_id.
func stem(name string) string {
	return pluralEnding.ReplaceAllString(idEnding.ReplaceAllString(table.Squeeze(name), ""), "")
}

// namesTable reports whether a column is named after a table, as buyer_user_id is after users.
func namesTable(column, name string) bool {
	own := pluralEnding.ReplaceAllString(table.Squeeze(name), "")
	return own != "" && (strings.HasSuffix(stem(column), own) || len(stem(column)) > 2 && strings.HasSuffix(own, "dim"+stem(column)))
}

// hashKey does not tell 7.0 from 7.
func hashKey(key []byte) uint64 { return xxh3.Hash(plainInteger(key, new([]byte))) }

// chooseKey takes the first column whose name suggests a key, and whose values are all there and distinct.
func (c *candidate) chooseKey(all []*candidate) error {
	for _, own := range []bool{true, false} {
		for i, column := range c.columns {
			name := table.Squeeze(column.name)
			isOwn := name != "" && stem(name) == "" || namesTable(name, c.Name)
			isOthers := slices.ContainsFunc(all, func(other *candidate) bool { return namesTable(name, other.Name) })
			if column.skipped || own && !isOwn || !own && (i > 0 || isOthers || !idEnding.MatchString(name) && c.Types[column.name] != Text) {
				continue
			}
			var hashes []uint64
			var buf []byte
			err := c.each(column.spooled, func(block *cells, _ int64) error {
				for i := range block.n {
					if key, ok := block.text(i, &buf); ok {
						hashes = append(hashes, hashKey(key))
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
			slices.Sort(hashes)
			if hashes = slices.Compact(hashes); int64(len(hashes)) == c.rows {
				c.Key, c.keys = column.name, hashes
				delete(c.Types, c.Key)
				return nil
			}
		}
	}
	return nil
}

// chooseReferences takes a column that is named after a table or its key, and has some of those keys. It also takes one
// that has only the keys of exactly one table, if they are text or its name says that they are ids.
func (c *candidate) chooseReferences(all []*candidate) {
	for _, column := range c.columns {
		s := c.samples[column.name]
		if column.skipped || column.name == c.Key {
			continue
		}
		var named, fitting []string
		for _, other := range all {
			share := s.share(func(v string) bool {
				_, found := slices.BinarySearch(other.keys, hashKey([]byte(v)))
				return found
			})
			sameName := namesTable(column.name, other.Name) || stem(other.Key) != "" && table.SameName(column.name, other.Key)
			switch {
			case other.Key == "":
			case sameName && (share >= 0.5 || other.rows >= proposalRows || len(s.values) == 0):
				named = append(named, other.Name)
			case share >= 0.95 && (!s.all(isNumber) || idEnding.MatchString(table.Squeeze(column.name))):
				fitting = append(fitting, other.Name)
			}
		}
		// Of users and power_users, power_user_id is named after the longer.
		slices.SortStableFunc(named, func(a, b string) int { return len(b) - len(a) })
		if named != nil || len(fitting) == 1 {
			c.References = append(c.References, Reference{column.name, slices.Concat(named, fitting)[0]})
			delete(c.Types, column.name)
		}
	}
}
