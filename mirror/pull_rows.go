package mirror

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/transfer"
	"github.com/ladle/ladle/store"
)

// A spool is a temporary file of segments.
type spool struct {
	file *os.File
	w    *bufio.Writer
	size int64
}

func (p *puller) newSpool() (*spool, error) {
	file, err := wholefile.Scratch(p.dir)
	if err != nil {
		return nil, err
	}
	p.closers = append(p.closers, func() { _ = file.Close() })
	return &spool{file: file, w: bufio.NewWriterSize(file, 256<<10)}, nil
}

func (s *spool) add(segment []byte) error {
	s.size += int64(len(segment))
	_, err := s.w.Write(segment)
	return err
}

func (s *spool) reader() io.Reader { return io.NewSectionReader(s.file, 0, s.size) }

// spoolRows exports a file's rows, and returns where each segment lies and the chunks that they list.
func (p *puller) spoolRows(file File, opts store.ExportOptions) (rows *spool, places map[key][2]int64, chunks []listed, err error) {
	if rows, err = p.newSpool(); err != nil {
		return nil, nil, nil, err
	}
	places, opts.NoChunks = map[key][2]int64{}, true
	_, err = p.export(file, opts, func(in *transfer.Reader) (err error) {
		chunks, err = cutSegments(in, func(segment []byte) error {
			places[hashOf(segment)] = [2]int64{rows.size, int64(len(segment))}
			return rows.add(segment)
		})
		return cmp.Or(err, rows.w.Flush())
	})
	return rows, places, chunks, err
}

// fetchRows puts the push's rows together from the segments that a file has, if one is given, and the remote's.
func (p *puller) fetchRows(file File) error {
	c, err := p.readContent(p.record)
	if err != nil {
		return err
	}
	p.chunks, p.has = map[key]ref{}, map[key]bool{}
	for _, r := range c.chunks {
		p.chunks[r.key], p.listed = r, append(p.listed, listed{r.key, int64(r.length)})
	}
	var own *spool
	var places map[key][2]int64
	if file != nil {
		var chunks []listed
		if own, places, chunks, err = p.spoolRows(file, store.ExportOptions{}); err != nil {
			return err
		}
		for _, chunk := range chunks {
			p.has[chunk.key] = true
		}
	}
	if p.rows, err = p.newSpool(); err != nil {
		return err
	}
	var segment []byte
	rest := c.segments
	copyOwn := func() (err error) {
		for ; err == nil && len(rest) > 0 && places[rest[0].key][1] > 0; rest = rest[1:] {
			place := places[rest[0].key]
			segment = slices.Grow(segment[:0], int(place[1]))[:place[1]]
			if _, err = own.file.ReadAt(segment, place[0]); err == nil {
				err = p.rows.add(segment)
			}
		}
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(c.segments), func(r ref) bool { return places[r.key][1] > 0 })
	fetched, err := p.fetch(missing, func(r ref, blob []byte) (err error) {
		if err := copyOwn(); err != nil {
			return err
		}
		if segment, err = decoder().DecodeAll(blob, segment[:0]); err != nil || hashOf(segment) != r.key {
			return p.damaged("%s has a wrong checksum", r.pack.key())
		}
		rest = rest[1:]
		return p.rows.add(segment)
	})
	p.report.Fetched = c.fetched + fetched
	if err != nil {
		return err
	}
	return cmp.Or(copyOwn(), p.rows.w.Flush())
}

// openImage opens the push's rows as a file, once.
func (p *puller) openImage() error {
	if p.image != nil {
		return nil
	}
	end := bytes.NewReader(transfer.AppendHead(nil, transfer.End, nil, 0))
	image, done, err := store.OpenImage(p.ctx, p.url, p.dir, io.MultiReader(p.rows.reader(), end), func(k key) (value []byte, err error) {
		_, err = p.fetch([]ref{p.chunks[k]}, func(_ ref, blob []byte) error {
			value = bytes.Clone(blob)
			return nil
		})
		return value, err
	})
	if err == nil {
		p.image, p.closers = image, append(p.closers, done)
	}
	return err
}
