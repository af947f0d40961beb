package config

import (
	"os"
	"path/filepath"
	"strings"
)

// TrustRoot returns the trusted folder that holds dir, or "". Both sides are resolved through
// symbolic links at each call, so a link inside a trusted folder grants nothing outside it.
func (u User) TrustRoot(dir string) string {
	target, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return ""
	}
	for _, entry := range u.TrustedFolders {
		root, err := filepath.EvalSymlinks(ExpandTilde(entry))
		if err == nil && filepath.IsAbs(root) && Within(root, target) {
			return root
		}
	}
	return ""
}

// Trusts reports whether commands that dir's repository defines may run.
func (u User) Trusts(dir string) bool { return u.TrustRoot(dir) != "" }

// Within reports whether path is root or lies below it. It compares names and resolves no links.
func Within(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

// ExpandTilde replaces a leading ~ with the user's home directory.
func ExpandTilde(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if userHome, err := os.UserHomeDir(); err == nil {
			return filepath.Join(userHome, path[1:])
		}
	}
	return path
}
