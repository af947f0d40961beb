package fleet

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/convene-dev/convene/internal/job"
	"github.com/convene-dev/convene/internal/plan"
)

// MaxGraphBytes bounds a plan's graph as it is submitted. It grows as children end, and Temporal takes at most 2 MiB at once.
const MaxGraphBytes = 256 << 10

// packer shelves a job as this machine has it, with every child: the fleet can ask this machine for nothing later.
type packer struct {
	top    *job.Held
	parcel *parcel
}

// pack returns the blob of the job's folder.
func pack(ctx context.Context, s *shelf, held *job.Held) (string, error) {
	p := packer{held, &parcel{texts: map[string][]byte{}}}
	folder, err := p.begun(ctx, held)
	if err != nil {
		return "", err
	}
	if err := s.put(ctx, p.parcel); err != nil {
		return "", fmt.Errorf("cannot push to the remote %s: %w", s.name, err)
	}
	return folder, nil
}

// add returns the id that git will give the text, so that other texts in the same parcel can refer to it.
func (p packer) add(body []byte) string {
	hash := sha1.New()
	if len(p.top.State.Base) == 2*sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(body), body)
	blob := fmt.Sprintf("%x", hash.Sum(nil))
	p.parcel.texts[blob] = body
	return blob
}

func (p packer) begun(ctx context.Context, held *job.Held) (string, error) {
	folder := newFolder(held.Spec, held.State)
	for _, name := range held.State.PaperNames() {
		body, err := held.Papers.Get(name)
		if err != nil {
			return "", err
		}
		folder.Papers[name] = []string{p.add(body)}
	}
	if places, err := held.Papers.Get(placesPaper); err == nil {
		_ = json.Unmarshal(places, &folder.Places) // without them, conversations begin anew
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	p.parcel.commits = append(p.parcel.commits, commitsOf(held.State)...)
	children, err := plan.LoadState(held.Papers)
	if err != nil {
		return "", err
	}
	return p.close(ctx, folder, held.Spec, children)
}

func newFolder(spec *job.Spec, state *job.State) *Folder {
	return &Folder{State: state, Papers: Papers{}, NeedsTrust: spec.Fleet.NeedsTrust, Places: Places{Sessions: map[string]string{}}}
}

// close adds a plan's children to its folder, and the folder to the parcel.
func (p packer) close(ctx context.Context, folder *Folder, spec *job.Spec, children *plan.State) (string, error) {
	if folder.State.Phase == job.Children {
		if children == nil {
			// Globs name files, which Temporal is not to see.
			children = plan.NewState(spec.ID, folder.State.Head, plan.Disguised(spec.Children))
		}
		if children.Jobs = spec.Cap; children.Head != "" {
			p.parcel.commits = append(p.parcel.commits, children.Head)
		}
		graph := Graph{State: children, Leases: map[int][]string{}}
		for i := range spec.Children {
			blob, err := p.child(ctx, spec, folder.State.Rules, children.JobID(i), i)
			if err != nil {
				return "", err
			}
			graph.Folders = append(graph.Folders, blob)
		}
		body, err := json.Marshal(graph)
		if err != nil {
			return "", err
		} else if children.Begun == 0 && len(body) > MaxGraphBytes {
			return "", fmt.Errorf("the %d children of %s make a graph of more than %d KiB, which is too large for a fleet; group them under several parents",
				len(spec.Children), spec.Task, MaxGraphBytes>>10)
		}
		folder.Papers[graphPaper] = []string{p.add(body)}
	}
	body, err := json.Marshal(folder)
	return p.add(body), err
}

func (p packer) child(ctx context.Context, parent *job.Spec, rules job.Rules, id string, place int) (string, error) {
	held, err := p.top.HoldBegunChild(ctx, id)
	if err != nil {
		return "", err
	} else if held != nil {
		defer held.Release()
		if own := held.State.Workflow; own != "" && (p.top.State.Workflow == "" || !strings.HasPrefix(own, beneath(p.top.State.Workflow, ""))) {
			return "", fmt.Errorf("its child %s is running by itself; wait for it with `convene job wait %[1]s`", id)
		}
		return p.begun(ctx, held)
	}
	// A child's own children are settled against the plan's base, since its own is not known yet.
	proposal, err := p.top.ProposeChild(ctx, parent, id, place, p.top.State.Base, rules)
	if err != nil {
		return "", err
	}
	spec, err := json.Marshal(proposal.Spec)
	if err != nil {
		return "", err
	}
	folder := newFolder(proposal.Spec, job.NewState(id, proposal.Rules, "", ""))
	folder.Papers[job.SpecPaper] = []string{p.add(spec)}
	return p.close(ctx, folder, proposal.Spec, nil)
}
