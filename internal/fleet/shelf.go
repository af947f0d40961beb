package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/convene-dev/convene/internal/git"
	"github.com/convene-dev/convene/internal/proc"
)

// transferTimeout bounds one push or fetch, so that a connection that hangs is tried again.
const transferTimeout = 30 * time.Minute

// remote is a git remote, as one clone reaches it.
type remote struct {
	repo *git.Repo
	name string
}

// push never forces, so nothing that is on the remote can be lost.
func (r remote) push(ctx context.Context, refspecs ...string) error {
	return r.transfer(ctx, []string{"push", "--no-verify", "--no-follow-tags", "--no-signed"}, refspecs)
}

func (r remote) fetch(ctx context.Context, refspecs ...string) error {
	return r.transfer(ctx, []string{"fetch", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-maintenance", "--refmap="}, refspecs)
}

func (r remote) transfer(ctx context.Context, verb, refspecs []string) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	_, err := r.repo.Run(ctx, slices.Concat(verb, []string{"--quiet", "--recurse-submodules=no", "--", r.name}, refspecs)...)
	return err
}

// find returns what a ref of the remote points at, or "".
func (r remote) find(ctx context.Context, ref string) (string, error) {
	line, err := r.repo.Run(ctx, "ls-remote", "--", r.name, ref)
	id, _, _ := strings.Cut(line, "\t")
	return id, err
}

// shelf carries the code and text of one job, its children included, under refs/convene/JOB/.
//
// Each shelf appends to a log of its own, log/NAME, whose commits hold the text and have the code as parents.
// So no writer can overwrite another, and a reader fetches a few refs however many steps there were.
type shelf struct {
	remote
	prefix, log string
	// present holds the objects that this clone is known to have in full.
	present sync.Map
	fetched bool

	mutex   sync.Mutex
	waiting []*parcel
	sending sync.Mutex
	tip     string
}

// parcel is what one step leaves on the shelf.
type parcel struct {
	texts   map[string][]byte
	commits []string
	// workRef, if set, is to point at the first commit, and textRef at a commit that holds the texts.
	// Each gets a last part that no other attempt has.
	workRef, textRef string

	blobs map[string]string
	sent  bool
	err   error
}

func newShelf(r remote, jobID string) *shelf {
	prefix := "refs/convene/" + rootOf(jobID) + "/"
	return &shelf{remote: r, prefix: prefix, log: prefix + "log/" + randomName()}
}

func randomName() string { return strings.ToLower(rand.Text()[:8]) }

// put returns once the parcel is on the remote. Parcels that arrive during a push share the next one.
func (s *shelf) put(ctx context.Context, p *parcel) error {
	s.mutex.Lock()
	s.waiting = append(s.waiting, p)
	s.mutex.Unlock()
	s.sending.Lock()
	defer s.sending.Unlock()
	if !p.sent {
		s.mutex.Lock()
		batch := s.waiting
		s.waiting = nil
		s.mutex.Unlock()
		err := s.send(context.WithoutCancel(ctx), batch)
		for _, one := range batch {
			one.sent, one.err = true, err
		}
	}
	return p.err
}

func (s *shelf) send(ctx context.Context, batch []*parcel) error {
	output, err := s.repo.Do(ctx, git.Command{
		Args: []string{"fast-import", "--quiet", "--force", "--date-format=now"}, Stdin: s.importStream(batch),
	})
	if err != nil {
		return err
	}
	ids, tip := strings.Fields(output), ""
	var refspecs, withLargeFiles []string
	for _, p := range batch {
		p.blobs = map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(p.texts)) {
			p.blobs[name], ids = ids[0], ids[1:]
			s.present.Store(p.blobs[name], true)
		}
		for _, commit := range p.commits {
			s.present.Store(commit, true)
			if attributes, _ := s.repo.ReadFile(ctx, commit, ".gitattributes"); bytes.Contains(attributes, []byte("filter=lfs")) {
				withLargeFiles = with(withLargeFiles, commit)
			}
		}
		if tip, ids = ids[0], ids[1:]; p.textRef != "" {
			refspecs = append(refspecs, tip+":"+s.prefix+p.textRef+"/"+randomName())
		}
		if p.workRef != "" {
			refspecs = append(refspecs, p.commits[0]+":"+s.prefix+p.workRef+"/"+randomName())
		}
	}
	// A push that reports failure may still have arrived, so the log goes on from here either way.
	s.tip = tip
	if len(withLargeFiles) > 0 {
		// Git LFS uploads from a hook, and convene's git runs none.
		if _, err := s.repo.Run(ctx, append([]string{"lfs", "push", "--", s.name}, withLargeFiles...)...); err != nil {
			return err
		}
	}
	return s.push(ctx, append(refspecs, tip+":"+s.log)...)
}

// importStream makes a commit for each parcel, and has git print the ids of its blobs and then its own.
func (s *shelf) importStream(batch []*parcel) *bytes.Buffer {
	var stream bytes.Buffer
	mark, previous := 0, s.tip
	for _, p := range batch {
		var files strings.Builder
		for _, name := range slices.Sorted(maps.Keys(p.texts)) {
			mark++
			fmt.Fprintf(&stream, "blob\nmark :%d\ndata %d\n%s\nget-mark :%[1]d\n", mark, len(p.texts[name]), p.texts[name])
			fmt.Fprintf(&files, "M 100644 :%d %s\n", mark, name)
		}
		mark++
		fmt.Fprintf(&stream, "commit %s\nmark :%d\ncommitter %s <%s> now\ndata 6\nPapers\n", s.log, mark, git.FallbackName, git.FallbackEmail)
		if previous != "" {
			fmt.Fprintf(&stream, "from %s\n", previous)
		}
		for _, commit := range slices.Compact(slices.Sorted(slices.Values(p.commits))) {
			fmt.Fprintf(&stream, "merge %s\n", commit)
		}
		previous = fmt.Sprint(":", mark)
		fmt.Fprintf(&stream, "deleteall\n%s\nget-mark %s\n", &files, previous)
	}
	return &stream
}

// putText shelves one text, and returns its blob.
func (s *shelf) putText(ctx context.Context, name string, text []byte, textRef string) (string, error) {
	p := &parcel{texts: map[string][]byte{name: text}, textRef: textRef}
	err := s.put(ctx, p)
	return p.blobs[name], err
}

// need makes sure that this clone has the blobs and commits.
func (s *shelf) need(ctx context.Context, objects ...string) error {
	objects = slices.DeleteFunc(slices.Clone(objects), func(object string) bool {
		_, present := s.present.Load(object)
		return present
	})
	if len(objects) == 0 {
		return nil
	}
	// While a fetch is under way, or after one that was cut short, a commit can be here without its files.
	lock, err := proc.WaitLock(ctx, filepath.Join(s.repo.CommonDir, "convene-fetch.lock"))
	if err != nil {
		return err
	}
	defer lock.Release()
	if s.fetched && s.findAll(ctx, objects) == nil {
		return nil
	}
	logs := s.prefix + "log/*"
	err = s.fetch(ctx, "+"+logs+":"+logs, "^"+s.log)
	if s.fetched = err == nil; err != nil {
		return err
	}
	return s.findAll(ctx, objects)
}

func (s *shelf) findAll(ctx context.Context, objects []string) error {
	for _, object := range objects {
		if _, err := s.repo.ReadObject(ctx, object); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the remote %s has no object %s under %s; were those refs deleted?", s.name, object, s.prefix)
		} else if err != nil {
			return err
		}
		s.present.Store(object, true)
	}
	return nil
}

func (s *shelf) read(ctx context.Context, blob string) ([]byte, error) {
	if err := s.need(ctx, blob); err != nil {
		return nil, err
	}
	return s.repo.ReadObject(ctx, blob)
}

// readRef returns the text that a textRef was made for, or nil if there is no such ref.
func (s *shelf) readRef(ctx context.Context, textRef, name string) ([]byte, error) {
	commit, err := s.find(ctx, s.prefix+textRef+"/*")
	if commit == "" || err != nil {
		return nil, err
	}
	err = s.need(ctx, commit)
	text, readErr := s.repo.ReadFile(ctx, commit, name)
	return text, cmp.Or(err, readErr)
}
