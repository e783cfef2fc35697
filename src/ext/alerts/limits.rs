/// The files of a workspace's skills that are watched for changes.
pub const WATCHED_SKILL_FILES: usize = 5000;
