package tables

import (
	"context"
	"fmt"
	"io"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/remote"
)

// A Source is the files of one table, whose rows follow each other.
type Source struct {
	Name  string
	Parts []graph.Part
}

// Dir lists the tables of a folder, in which each file or folder of parts is one. It also reads the folder's
// manifest.yaml, schema.json or schema.yaml. The schema is nil if there is none. The folder may be a URL, once
// package [github.com/ladle/ladle/cloud] is imported.
func Dir(path string) (sources []Source, schema *Schema, err error) {
	files := remote.NewFiles(context.Background())
	found, schemaPath, err := infile.ListTables(files, path)
	for i := 0; err == nil && i < len(found); i++ {
		var parts []infile.Part
		parts, err = infile.List(files, []string{found[i].Path})
		source := Source{Name: found[i].Name}
		for _, part := range parts {
			file := graph.Part{Name: part.Path, Partitions: part.Partitions}
			if remote.IsURL(part.Path) {
				file.Open = part.Opener(files) // so that the parts share their connections and credentials
			}
			source.Parts = append(source.Parts, file)
		}
		sources = append(sources, source)
	}
	if err == nil && schemaPath != "" {
		schema, err = ReadSchema(graph.Part{Name: schemaPath})
	}
	return sources, schema, err
}

// ReadSchema is ParseSchema for a file.
func ReadSchema(file graph.Part) (*Schema, error) {
	r, release, err := file.Reader()
	if err != nil {
		return nil, err
	}
	defer release()
	text, err := io.ReadAll(io.LimitReader(r, MaxSchemaBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", remote.Redact(file.Name), err)
	}
	schema, err := ParseSchema(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", remote.Redact(file.Name), err)
	}
	return schema, nil
}
