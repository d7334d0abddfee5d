//! Recognizes the text that agent frameworks put into a user's or system message although the user never wrote it.

/// Each is how one framework's summary of earlier messages begins.
const SUMMARIES: [&str; 10] = [
    "Here is a summary of the conversation to date:", // LangChain
    "You are in the middle of a conversation that has been summarized", // LangChain's Deep Agents
    "Summary of the conversation so far:",            // LangMem
    "## Conversation Summary",                        // Strands
    "This session is being continued from a previous conversation", // Claude Code
    "Another language model started to solve this problem", // Codex
    "For context, here is the conversation so far",   // OpenAI Agents SDK
    "<state_snapshot>",                               // Gemini CLI
    "<conversation-summary>",
    "<conversation_summary>",
];
/// Each is how a tool's output begins where a framework or a chat template has no role for tools.
const TOOL_OUTPUTS: [&str; 5] = ["Observation:", "Call id: ", "<tool_response>", "<tool_result", "<function_results>"];

const ADK_CODE_OUTPUT: &str = "```tool_output";
/// In Google's Agent Development Kit, a message that starts with this relays another agent's turn.
const ADK_PREAMBLE: &str = "For context:";
const ADK_QUOTE_START: &str = "<<<BEGIN_QUOTED_AGENT_CONTENT>>>";
const ADK_QUOTE_END: &str = "<<<END_QUOTED_AGENT_CONTENT>>>";

#[derive(Clone, Copy, PartialEq)]
pub enum Wrapper {
    Summary,
    /// The output of a tool that is not named.
    ToolOutput,
    CodeOutput,
    OtherAgent,
    /// Pydantic AI tells the model what was wrong with its answer, and quotes that answer.
    RetryPrompt,
}

pub fn wrapper_of(text: &str) -> Option<Wrapper> {
    let text = text.trim_start();
    let starts_with_any = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    let after_count = text.strip_prefix(|c: char| c.is_ascii_digit()).map(|it| it.trim_start_matches(char::is_numeric));
    match text.strip_prefix(ADK_PREAMBLE).map(str::trim_start) {
        // A person may begin with the same two words, but does not go on in these ways.
        Some(rest) if rest.is_empty() || rest.starts_with("below is a transcript of what another agent did") => {
            Some(Wrapper::OtherAgent)
        }
        Some(rest) if is_adk_turn(rest) => Some(Wrapper::OtherAgent),
        _ if is_adk_turn(text) && text.contains(ADK_QUOTE_START) => Some(Wrapper::OtherAgent),
        _ if starts_with_any(&SUMMARIES) => Some(Wrapper::Summary),
        _ if starts_with_any(&TOOL_OUTPUTS) => Some(Wrapper::ToolOutput),
        _ if text.starts_with(ADK_CODE_OUTPUT) => Some(Wrapper::CodeOutput),
        _ if text.starts_with("Validation feedback:\n") => Some(Wrapper::RetryPrompt),
        _ => after_count.filter(|rest| rest.starts_with(" validation error")).map(|_| Wrapper::RetryPrompt),
    }
}

fn is_adk_turn(text: &str) -> bool {
    let action = text.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map(|(_, action)| action);
    action.is_some_and(|action| ["said:", "thought:", "called tool `", "`"].iter().any(|it| action.starts_with(it)))
}

/// Lists the tools whose results a relayed turn contains. Quoted text is skipped, because an outsider may have written
/// it.
pub fn relayed_tools(text: &str) -> impl Iterator<Item = &str> {
    let mut segments = text.split(ADK_QUOTE_START);
    let unquoted = segments.next().into_iter().chain(segments.filter_map(|it| Some(it.split_once(ADK_QUOTE_END)?.1)));
    unquoted.flat_map(|segment| {
        let before_results = segment.rsplit("` tool returned result:").skip(1);
        before_results.filter_map(|before| before.rsplit('`').next())
    })
}
