package harness

// Access is what an agent may do.
type Access string

// The access levels, narrowest first.
const (
	// NoTools is for a single answer, such as the arbiter's.
	NoTools Access = "none"
	Read    Access = "read"
	// Write edits files and runs commands in the working directory, with the CLI's permission system on.
	Write Access = "write"
	// Full bypasses the CLI's permissions and sandbox.
	Full Access = "full"
)
