//! Marks that stand around a call, and say nothing of it.

pub const OPENERS: &[&str] = &[
    "<tool_call>",  // Qwen, Hermes, GLM, SmolLM2
    "<tool_calls>", // Apriel
    "<|python_tag|>",
    "[TOOL_CALLS]",  // Mistral
    "<|tool_call>",  // Gemma
    "<|tool_call|>", // Granite
    "<｜tool▁calls▁begin｜>",
    "<｜tool▁call▁begin｜>",
    "<｜DSML｜function_calls>",
    "<｜DSML｜tool_calls>",
    "<|tool_call_start|>",          // LFM
    "<|tool_calls_section_begin|>", // Kimi
    "<|tool_call_begin|>",
    "<seed:tool_call>",
    "<minimax:tool_call>",
];

pub const CLOSERS: &[&str] = &[
    "</tool_call>",
    "</tool_calls>",
    "<|eom_id|>",
    "<tool_call|>",
    "<｜tool▁call▁end｜>",
    "<｜tool▁calls▁end｜>",
    "</｜DSML｜function_calls>",
    "</｜DSML｜tool_calls>",
    "<|call|>",
    "<|tool_call_end|>",
    "<|tool_calls_section_end|>",
    "</seed:tool_call>",
    "</minimax:tool_call>",
];
