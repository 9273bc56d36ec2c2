//! Asks the person at the terminal.

use std::io::IsTerminal;

use super::terminal::{BOLD, CAUTION, DIM, Question, one_line, quoted};
use crate::shown::{ShownAction, ShownArguments, chain_line};
use crate::{Action, Answer, Approval, ApprovalRequest, Approver};

pub(super) struct TerminalApprover;

/// Whether a question can be shown and answered.
pub(super) fn has_a_person() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

#[async_trait::async_trait]
impl Approver for TerminalApprover {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        self.answer(request).await.approval
    }

    async fn answer(&self, request: &ApprovalRequest) -> Answer {
        if !has_a_person() {
            return Approval::Unavailable.into();
        }
        if let Some(action) = &request.action {
            return ask_about(request, action).await;
        }
        let (tool, plugin) = (one_line(&request.tool), one_line(&request.plugin));
        let grants = match request.grants.as_slice() {
            [] => "  nothing: no files, network or settings".into(),
            grants => grants
                .iter()
                .map(|grant| format!("  {}", one_line(grant)))
                .collect::<Vec<_>>()
                .join("\n"),
        };
        let question = Question::begin();
        // Long values come first, so that they push nothing else off the screen.
        let ShownArguments { outline, long_values } = ShownArguments::of(request.arguments_text());
        question.show(&format!(
            "\n{long_values}{CAUTION}Approval needed{CAUTION:#} for {BOLD}{tool}{BOLD:#} from the plugin {plugin} (sha256 {:.12})\n\
             {}Arguments:\n{}\nThe plugin may:\n{grants}\n\
             {DIM}To tell the model why not, answer `n` and a reason.{DIM:#}\n",
            request.plugin_sha256,
            chain_line(request),
            quoted(&outline),
        ));
        let prompt = format!("Run {tool}? [y]es, [n]o, or {}: ", always(request));
        loop {
            let line = ask_exactly(&question, &prompt).await.unwrap_or_default();
            if let Some(answer) = answer_in(&line) {
                return answer;
            }
        }
    }

    async fn answer_leak(&self, request: &ApprovalRequest) -> Answer {
        self.answer(request).await
    }
}

/// About a running call, which is held at this action.
async fn ask_about(request: &ApprovalRequest, action: &Action) -> Answer {
    let (is_leak, brief) = (request.is_leak(), ShownAction::brief(request, action));
    let mut choices = vec!["[y]es".to_owned(), "[n]o".into()];
    if !is_leak {
        choices.push(always(request));
    } else if action.host.is_some() {
        choices.push("[a]lways to this host until more is read".into());
    }
    if !brief.is_whole {
        choices.push("[v]iew all".into());
    }
    let prompt = format!("Allow? {}: ", choices.join(", "));
    let title = if is_leak { "Approval needed: possible leak" } else { "Approval needed" };
    let question = Question::begin();
    question.show(&format!("\n{CAUTION}{title}{CAUTION:#}\n{}", brief.text));
    loop {
        let line = ask_exactly(&question, &prompt).await.unwrap_or_default();
        match answer_in(&line) {
            Some(answer)
                if answer.approval == Approval::YesForRun && is_leak && action.host.is_none() => {}
            Some(answer) => return answer,
            None if matches!(&*line.to_lowercase(), "v" | "view") => {
                question.show(&ShownAction::whole(request, action).text);
            }
            None => {}
        }
    }
}

fn always(request: &ApprovalRequest) -> String {
    let scope = if request.chain.is_empty() { "" } else { " through this chain," };
    format!("[a]lways{scope} in this run")
}

fn answer_in(line: &str) -> Option<Answer> {
    let (word, reason) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    match (&*word.to_lowercase(), reason) {
        ("y" | "yes", "") => Some(Approval::Yes.into()),
        ("a" | "always", "") => Some(Approval::YesForRun.into()),
        ("n" | "no" | "", reason) => Some(Answer::no(reason)),
        _ => None,
    }
}

/// A line from the terminal, trimmed and in lower case, or `None` at the end of input.
pub(super) async fn ask(question: &Question, prompt: &str) -> Option<String> {
    Some(ask_exactly(question, prompt).await?.to_lowercase())
}

#[cfg(unix)]
pub(super) async fn ask_exactly(question: &Question, prompt: &str) -> Option<String> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    // What was typed before the question appeared is no answer to it.
    rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush).ok()?;
    question.show(prompt);
    // Reading only once a line is there leaves nothing behind if the call is cancelled.
    let input = std::io::stdin();
    while poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Timespec::default())).ok()? == 0 {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let mut line = [0; 4096];
    let length = rustix::io::read(&input, &mut line).ok().filter(|&length| length > 0)?;
    Some(String::from_utf8_lossy(&line[..length]).trim().to_owned())
}

#[cfg(not(unix))]
pub(super) async fn ask_exactly(question: &Question, prompt: &str) -> Option<String> {
    question.show(prompt);
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
    Some(line.ok()??.ok()?.trim().to_owned())
}
