AWSTemplateFormatVersion: 2010-09-09
Transform: AWS::Serverless-2016-10-31
Parameters:
  Stage:
    Type: String
Resources:
  Key: {Type: 'AWS::KMS::Key',
    DeletionPolicy: Retain, UpdateReplacePolicy: Retain}
  Support:
    Type: AWS::BedrockAgentCore::Memory
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Name: !Sub support_${Stage}
      Description: Support chats for the café
      EventExpiryDuration: 30
      EncryptionKeyArn: !GetAtt Key.Arn
      MemoryStrategies:
        - SemanticMemoryStrategy:
            Name: facts
            Namespaces:
              - /facts/
  Scratch:
    Type: AWS::BedrockAgentCore::Memory
    Metadata:
      AgentCoreMemoryKit:
        Waivers:
          no-retain-policy: Rebuilt every night
    Properties:
      Name: scratch
      EventExpiryDuration: 2
