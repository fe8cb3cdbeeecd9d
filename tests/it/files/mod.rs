//! File tools, attachments and undo.
