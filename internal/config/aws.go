package config

import (
	"cmp"

	"github.com/failoverd/failoverd/internal/core/model"
)

// aws reads an aws key, and fills in what it lacks from the one at the top of the file.
func (d *decoder) aws(f field) model.AWS {
	return decodeAccess(f.object(), d.awsDefaults)
}

func decodeAccess(o object, usual model.AWS) model.AWS {
	id, role := o.optional("external_id"), o.optional("role_arn")
	if id.present() && !role.present() && usual.RoleARN == "" && !o.excuses("role_arn") {
		id.errorf("is set without role_arn; expected it only with a role to assume")
	}
	return model.AWS{
		Endpoint:        cmp.Or(o.optional("endpoint").url(), usual.Endpoint),
		Region:          cmp.Or(o.optional("region").matching("a region at the provider, such as us-east-1"), usual.Region),
		RoleARN:         cmp.Or(role.matching("the ARN of a role, such as arn:aws:iam::123456789012:role/backups"), usual.RoleARN),
		ExternalID:      cmp.Or(id.matching("2 to 1000 letters, digits and _+=,.@:/-"), usual.ExternalID),
		Profile:         cmp.Or(o.optional("profile").matching("the name of a profile"), usual.Profile),
		CredentialsFile: cmp.Or(o.optional("credentials_file").file(), usual.CredentialsFile),
	}
}

// requireAWS reports a field that has AWS called in a region which does not say where that is.
func (d *decoder) requireAWS(f field, name model.RegionName) {
	if region, known := d.topology.Regions[name]; known && region.AWS.Region == "" {
		f.errorf("is in %s, which has no AWS region; expected regions.%[1]s.aws.region, such as sa-east-1", name)
	}
}
