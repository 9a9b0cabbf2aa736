// Package cloud lets the other packages reach s3://, gs://, https:// and hf:// URLs. It is apart from them because it
// links the AWS SDK, which makes a program much larger. Import it for its effect alone:
//
//	import _ "github.com/ladle/ladle/cloud"
package cloud

import _ "github.com/ladle/ladle/internal/remote/cloud" // which registers its schemes
