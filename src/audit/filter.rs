//! Which records a view of the trail is about.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use super::{Record, Status};

#[derive(Default, clap::Args)]
pub struct Filter {
    /// Only calls to this server
    #[arg(long, global = true, value_name = "NAME")]
    server: Option<String>,
    /// Only calls of this tool
    #[arg(long, global = true, value_name = "NAME")]
    tool: Option<String>,
    /// Only calls in the thread whose id starts like this
    #[arg(long, global = true, value_name = "ID")]
    pub thread: Option<String>,
    /// Only calls that ended in one of these ways
    #[arg(long, global = true, value_delimiter = ',')]
    status: Vec<Status>,
    /// Only calls from this time on: an age (90m, 2h, 7d), a local date or time, or an RFC 3339 timestamp
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    pub(super) since: Option<Timestamp>,
    /// Only calls before this time
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

impl Filter {
    /// Groups of words, of each of which a matching line holds one. JSON may spell other characters in several ways.
    pub(super) fn clues(&self) -> impl Iterator<Item = Vec<&str>> {
        let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        let names = [&self.server, &self.tool, &self.thread].into_iter().filter_map(Option::as_deref).filter(is_plain);
        let statuses: Vec<_> = self.status.iter().map(|status| status.as_str()).collect();
        names.map(|name| vec![name]).chain((!statuses.is_empty()).then_some(statuses))
    }

    pub(super) fn matches(&self, record: &Record) -> bool {
        let in_thread = |start: &String| record.thread_id.as_ref().is_some_and(|id| id.starts_with(start));
        self.server.as_ref().is_none_or(|server| *server == record.server)
            && self.tool.as_ref().is_none_or(|tool| *tool == record.tool)
            && self.thread.as_ref().is_none_or(in_thread)
            && (self.status.is_empty() || self.status.contains(&record.status))
            && self.since.is_none_or(|since| record.timestamp >= since)
            && self.until.is_none_or(|until| record.timestamp < until)
    }
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let age = || ZonedDateTime::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let zoned = || local().or_else(age).map(|time| time.timestamp());
    text.parse()
        .ok()
        .or_else(zoned)
        .ok_or("expected an age such as 2h or 7d, a date such as 2027-01-31, or 2027-01-31T09:30")
}
