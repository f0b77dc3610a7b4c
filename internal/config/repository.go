package config

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) repositories(f field) {
	places := claims{}
	pairs := f.pairs()
	d.repositoriesInDoubt = f.present() && !f.empty() && len(pairs) == 0
	for _, p := range pairs {
		p.key.name()
		problems := len(f.report.Problems)
		o := p.value.object()
		dir, s3 := o.either("path", "s3")
		repository := model.Repository{Region: d.region(o.optional("region")), Path: dir.directory()}
		places.take(repository.Path, dir, "a directory of its own")
		d.keepOutOfDataDirs(dir, repository.Path, "")
		if s3.present() {
			repository.S3 = decodeS3(s3, places)
		}
		// A wrong name is kept, so that what refers to it is not reported as well.
		name := model.RepositoryName(p.key.node.Text)
		put(&d.topology.Repositories, name, repository)
		put(&d.faultyRepositories, name, len(f.report.Problems) > problems)
	}
}

var prefixPattern = shape.NewPattern(`^[\w.=/-]{1,500}$`)

// IsBucket reports whether text can name a bucket.
func IsBucket(text string) bool { return shape.BucketPattern().MatchString(text) }

// ParsePrefix reads the part of a bucket that a repository takes, which may be all of it.
func ParsePrefix(text string) (string, bool) {
	text = strings.Trim(text, "/")
	return text, text == "" || prefixPattern().MatchString(text) && isCleanPath(text)
}

func decodeS3(f field, places claims) model.S3 {
	o := f.object()
	problems := len(f.report.Problems)
	bucket, access := o.required("bucket"), decodeAccess(o, model.AWS{})
	s3 := model.S3{
		Bucket:    bucket.matching("the name of a bucket: 3 to 63 lower-case letters, digits, dots and hyphens"),
		Prefix:    read(o.optional("prefix"), `a path of letters, digits and ._=- with no ".."`, ParsePrefix),
		PathStyle: o.optional("path_style").or(strconv.FormatBool(o.optional("endpoint").present())).flag(),
		Endpoint:  access.Endpoint, Region: access.Region, RoleARN: access.RoleARN, ExternalID: access.ExternalID,
		Profile: access.Profile, CredentialsFile: access.CredentialsFile,
	}
	if lock := o.optional("object_lock"); lock.present() {
		s3.ObjectLock = decodeObjectLock(lock)
	}
	if s3.Bucket != "" && len(f.report.Problems) == problems {
		places.take(s3.Endpoint+" "+s3.Bucket+"/"+s3.Prefix, bucket, "a bucket or a prefix of its own")
	}
	return s3
}

// decodeObjectLock has no defaults, since a lock may be beyond anybody's undoing.
func decodeObjectLock(f field) model.ObjectLock {
	o := f.object()
	return model.ObjectLock{
		Mode:   chosen[model.LockMode](o.required("mode")),
		Retain: o.required("retain").duration(),
	}
}

// foreignDir is a directory that must not be inside a data directory, which is
// copied into every backup and emptied when its node is cloned again.
type foreignDir struct {
	field field
	path  string
	// node is whose host it is on, and empty for every host.
	node model.MemberName
}

func (d *decoder) keepOutOfDataDirs(f field, path string, node model.MemberName) {
	if path != "" {
		d.foreignDirs = append(d.foreignDirs, foreignDir{f, path, node})
	}
}

// checkForeignDirs comes last, when every data directory is known.
func (d *decoder) checkForeignDirs() {
	owners := map[string][]model.MemberName{}
	addresses := map[model.MemberName]model.Address{}
	for name, agent := range d.topology.Agents {
		addresses[name] = agent.Address
	}
	for _, serviceName := range d.topology.ServiceNames() {
		service := d.topology.Services[serviceName]
		for _, name := range service.NodeNames() {
			node := service.Nodes()[name]
			owners[node.DataDir], addresses[name] = append(owners[node.DataDir], name), node.Address
		}
	}
	for _, dir := range d.foreignDirs {
		onHost := func(owner model.MemberName) bool {
			return dir.node == "" || machine(addresses[owner].Host()) == machine(addresses[dir.node].Host())
		}
		for parent := dir.path; parent != "/"; parent = path.Dir(parent) {
			if i := slices.IndexFunc(owners[parent], onHost); i >= 0 {
				dir.field.expected("a directory outside %s, which is the data_dir of %s", parent, owners[parent][i])
				break
			}
		}
	}
}
