package cli

import _ "github.com/ladle/ladle/internal/remote/cloud" // which registers its schemes

var transferCommands []command
