package store

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// BackupOptions are the settings of DB.Backup and Snapshot.Fork.
type BackupOptions struct {
	// Overwrite replaces a file at the path, unless a process has it open as a Ladle file. Without it an existing
	// file is ErrExists.
	Overwrite bool
	// Salvage copies the sound parts of a damaged file. The copy lacks an object at the versions where the object
	// was damaged. Fork does not accept it.
	Salvage bool
	// Verify lets a salvage keep an object whose damaged chunks it no longer reads. Without
	// it such an object is left out.
	Verify Verifier
}

// A Copy describes a file that was written whole.
type Copy struct {
	Head     Version
	Versions int64
	Bytes    int64
	// Lost lists the objects that a salvage left out. Notes describes anything else that it could not recover.
	Lost  []Loss
	Notes []string
	// EndsEarly says that a salvage lacks, or may lack, the newest versions of the damaged file.
	// SourceHead is the newest that the file had, or 0 if that cannot be told.
	EndsEarly  bool
	SourceHead Version
}

// Backup writes every kept version and tag, as they are when it starts, to a new
// file that appears whole or not at all. Commits go on meanwhile. It verifies all
// that it copies, and fails on damage unless it is to salvage.
//
// On Linux it leaves in the page cache only the chunks that were there before, as Compact does.
func (db *DB) Backup(ctx context.Context, path string, opts BackupOptions) (Copy, error) {
	_ = db.residents().flush(ctx) // a file that can take no more writes can still be saved
	return db.copyTo(ctx, path, opts, func(*copier) error { return nil })
}

// Fork is like Backup, but copies only the snapshot's version and the tags that name it. The version keeps its
// number, and gives the same batches.
func (s *Snapshot) Fork(ctx context.Context, path string, opts BackupOptions) (Copy, error) {
	if opts.Salvage {
		return Copy{}, errs.New(ErrInvalid, "a salvage takes the whole file, not one version")
	}
	own, err := s.reopen()
	if err != nil {
		return Copy{}, err
	}
	defer own.Close()
	return s.db.copyTo(ctx, path, opts, func(c *copier) error { return c.narrow([]Version{s.version}, nil) })
}

// copyTo writes a copy to path. narrow may restrict what the copier takes.
func (db *DB) copyTo(ctx context.Context, path string, opts BackupOptions, narrow func(*copier) error) (result Copy, err error) {
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return Copy{}, err
	}
	defer done()
	own, _ := db.file.Stat()
	err = dbfile.PlaceCopy(ctx, own, path, opts.Overwrite, func(target string) (temp string, err error) {
		if opts.Salvage {
			temp, result, err = db.salvageBeside(ctx, target, opts.Verify)
			return temp, err
		}
		c, err := db.newCopier(ctx, nil)
		if err == nil {
			err = narrow(c)
		}
		if err == nil {
			temp, result, err = c.writeBeside(target, c.catalog, c.versions, c.entries, c.copyChunks, c.finish)
		}
		return temp, err
	})
	return result, err
}

// writeBeside writes the copy under a temporary name in the folder of path.
func (c *copier) writeBeside(path string, steps ...func() error) (temp string, result Copy, err error) {
	own, _ := c.db.file.Stat()
	f, err := dbfile.TempLike(own, path)
	if err != nil {
		return "", Copy{}, err
	}
	var info os.FileInfo
	if err = c.writeTo(f, steps); err == nil {
		info, err = os.Stat(f.Name())
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return "", Copy{}, c.explain(err, path)
	}
	return f.Name(), Copy{Head: c.state.Head, Versions: c.kept.count(c.state.Head), Bytes: info.Size()}, nil
}

// explain says where a copy failed, unless the cause lies with the original or the caller.
func (c *copier) explain(err error, path string) error {
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrClosed) || c.ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("cannot write the copy beside %s: %w", path, wholefile.Cause(err))
}
