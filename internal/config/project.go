package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ProjectFolderNames are the names that a project's folder may have, in order of preference.
var ProjectFolderNames = []string{".convene", ".trellis", ".cstl"}

// Project is the part of a project's config.yaml that concerns jobs.
type Project struct {
	Checks []Check                   `yaml:"checks"`
	Setup  []string                  `yaml:"setup"`
	Review Review                    `yaml:"review"`
	Roles  map[string]RolePreference `yaml:"roles"`
}

// Check is a shell command that must exit 0.
type Check struct {
	Run string `yaml:"run" json:"run"`
	// Final checks wait for an approved commit.
	Final bool `yaml:"final" json:"final,omitempty"`
	// Checks that share a Lock run one at a time across the machine.
	Lock string `yaml:"lock" json:"lock,omitempty"`
	// Timeout replaces the default time limit.
	Timeout Duration `yaml:"timeout" json:"timeout,omitempty"`
}

// UnmarshalYAML accepts a bare command as well as a mapping.
func (c *Check) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&c.Run) == nil {
		return nil
	}
	type fields Check
	return unmarshal((*fields)(c))
}

// Review holds a project's review settings.
type Review struct {
	// Reviewers is "auto" or a number of seats from 0 to 3.
	Reviewers   string `yaml:"reviewers"`
	CleanRounds int    `yaml:"clean_rounds"`
}

// FindProjectFolder returns the nearest project folder at or above dir, or "". Home is never one.
func FindProjectFolder(dir string, home Home) string {
	for {
		for _, name := range ProjectFolderNames {
			folder := filepath.Join(dir, name)
			if info, err := os.Stat(folder); err == nil && info.IsDir() && !isHome(info, home) {
				return folder
			}
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// isHome also rules out the default home when $CONVENE_HOME points elsewhere.
func isHome(folder fs.FileInfo, home Home) bool {
	userHome, _ := os.UserHomeDir()
	for _, dir := range []string{string(home), filepath.Join(userHome, ".convene")} {
		if info, err := os.Stat(dir); err == nil && filepath.IsAbs(dir) && os.SameFile(folder, info) {
			return true
		}
	}
	return false
}

// ParseProject reads a project's settings; name is for messages.
func ParseProject(name string, data []byte) (Project, error) {
	var project Project
	err := decodeYAML(name, data, &project)
	return project, err
}

// LoadProject reads the settings in a project folder. No folder or no file gives the defaults.
func LoadProject(folder string) (Project, error) {
	if folder == "" {
		return Project{}, nil
	}
	path := filepath.Join(folder, "config.yaml")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Project{}, nil
	} else if err != nil {
		return Project{}, err
	}
	return ParseProject(path, data)
}
